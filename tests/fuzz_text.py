"""Fuzzes the text reader, which may raise nothing but `InputError`. `make fuzz` runs it."""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["densepack"]):
    from densepack import InputError
    from support.ingesting import ingested

WINDOW = {"window": {"history": 2, "horizon": 1}}
READINGS = [
    {"label": "kind", "columns": "t1..t3"},
    {"label": "kind", "columns": "t1..t3", "decimal": ",", "replace": {"Low": 1}},
    {"label": "kind", "columns": "flow"},
    {"label": "kind", "columns": "00:30..01:30", "features": {"date": "calendar"}},
    {"label": "0", "columns": "1..2", "split": "order"},
    {"label": "0", "columns": "1..2", "header": True, "encoding": "utf-16"},
    {"label": "kind", "columns": "t1..t2", "split": {"by": "date", "column": "date"}},
    {"label": "label", "channels": {"x": "dim_0", "y": "dim_1"}},
    {"series": {"time": "date", "key": "kind", "values": "t1"}, **WINDOW},
    {"series": {"time": "0", "each": "all", "timezone": "Europe/Oslo"}, **WINDOW},
]
ROWS = "".join(f"a,2024-01-{day} 00:00,1.5,,3\n" for day in range(11, 21))
SEEDS = [path.read_bytes()[:900] for path in Path(__file__).with_name("data").glob("inputs/*.*")]
SEEDS += [f"kind,date,t1,t2,t3\n{ROWS}".encode(), ROWS.replace("a,", "").encode()]


def read(content):
    if content:
        (path := Path(folder) / "days.csv").write_bytes(content[1:])
        with contextlib.suppress(InputError):
            ingested(path, **READINGS[content[0] % len(READINGS)])


with tempfile.TemporaryDirectory() as folder:
    (corpus := Path(folder) / "corpus").mkdir()
    for number, seed in enumerate(SEEDS):
        for choice in range(len(READINGS)):
            (corpus / f"{number}-{choice}").write_bytes(bytes([choice]) + seed)
    atheris.Setup([*sys.argv, "-max_len=1000", "-timeout=20", str(corpus)], read)
    atheris.Fuzz()
