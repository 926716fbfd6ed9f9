"""Makes `format-1.tar.xz`. Run it with the densepack of commit 8e0b1e4, and with no later one.

Each folder of the archive holds a config, its data, the root that a run left, and what `predict`
wrote for that data.
"""

import csv
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

ROWS, WIDTH = 150, 16
READINGS = [f"t{number}" for number in range(1, WIDTH + 1)]


def cases():
    rng = np.random.default_rng(0)
    kind, noise = np.arange(ROWS) % 2, rng.normal(50, 3, (ROWS, WIDTH))
    noise[rng.random(noise.shape) < 0.03] = np.nan
    raised = noise + 5 * kind[:, None] * (np.arange(WIDTH) < 8)
    kinds = {"kind": np.array(["rest", "work"])[kind]}
    start = np.where(kind, rng.integers(0, 10, ROWS), np.nan)
    event = (np.arange(WIDTH) >= start[:, None]) & (np.arange(WIDTH) < start[:, None] + 5)
    columns = {"columns": "t1..t16"}
    channels = {"channels": {"speed": "t1..t8", "flow": "t9..t16"}}
    total = {"total": np.nansum(raised[:, :4], axis=1).round(2)}
    edges = {"start": start, "end": start + 5}
    yield "classification", raised, kinds, columns, {}
    yield "regression", raised, total, columns, {"task": "regression", "hidden": 8}
    yield "interval", noise + 12 * event, edges, columns, {"task": "interval", "epochs": 30}
    yield "channels", raised, kinds, channels, {"architecture": "mlp", "epochs": 30}


def write(folder, values, labels, data, model):
    folder.mkdir()
    with (folder / "days.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["day", *labels, *READINGS])
        for day, row in enumerate(values.round(2)):
            writer.writerow([f"d{day}", *(column[day] for column in labels.values()), *row])
    data = {"path": "days.csv", "label": list(labels), "id": "day"} | data
    config = {"root": "root", "data": data, "model": model}
    (folder / "config.yaml").write_text(json.dumps(config))
    for command in "run config.yaml", "predict root days.csv --out predictions.csv":
        densepack = [sys.executable, "-m", "densepack_pipelines"]
        subprocess.run([*densepack, *command.split()], cwd=folder, check=True)
    (folder / "root" / "densepack.log").unlink()


if __name__ == "__main__":
    archive = Path(__file__).with_name("format-1.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as tar:
        for name, *case in cases():
            write(Path(scratch) / name, *case)
            tar.add(Path(scratch) / name, name)
