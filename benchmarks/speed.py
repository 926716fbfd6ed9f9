"""Times densepack and its peers as whole processes, on the same data, each with a cold cache."""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
from peers import BATCH

from densepack_pipelines.demo_data import days

DENSEPACK = [sys.executable, "-m", "densepack_pipelines"]
PEERS = [sys.executable, str(Path(__file__).with_name("peers.py"))]


@dataclass
class Run:
    seconds: float
    gigabytes: float
    steps: dict


def table(folder, rows, columns):
    """Writes a binary label and readings with two decimals and 3% gaps, once for each size."""
    path = folder / f"{rows}x{columns}" / "days.csv"
    if path.exists():
        return path
    path.parent.mkdir()
    with path.open("wb") as file:
        file.write(",".join(map(str, range(columns + 1))).encode() + b"\n")
        for first in range(0, rows, 10_000):
            count = min(10_000, rows - first)
            parts = [days(count, first + part, first) for part in range(columns // 288)]
            values = np.hstack([counts for _, counts in parts])
            values = (values + np.random.default_rng(first).random(values.shape)).round(2)
            cells = [(parts[0][0] == "weekend").astype(int), *values.T]
            arrays = [pa.array(column, from_pandas=True) for column in cells]
            chunk = pa.table(arrays, list(map(str, range(columns + 1))))
            pyarrow.csv.write_csv(chunk, file, pyarrow.csv.WriteOptions(include_header=False))
    return path


def measure(title, command, root=None):
    """Runs a command, and samples the resident memory of its whole process tree."""
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                pass
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(f"{title} failed:\n{log.read().decode()[-3000:]}")
    steps = json.loads((root / "summary.json").read_text())["steps"] if root else {}
    run = Run(seconds, peak / 1e9, {name: step["seconds"] for name, step in steps.items()})
    slow = ", ".join(f"{name} {value:.1f}" for name, value in run.steps.items() if value >= 0.05)
    print(f"| {title} | {run.seconds:.1f} | {run.gigabytes:.2f} | {slow} |", flush=True)
    return run


def main(folder, peers):
    def ours(rows, columns=288, note=""):
        data, root = table(folder, rows, columns), folder / f"densepack-{rows}x{columns}"
        config = folder / "config.yaml"
        settings = {
            "root": str(root),
            "data": {"path": str(data), "label": "0", "columns": f"1..{columns}"},
            "model": {"architecture": "mlp", "epochs": 1, "batch_size": BATCH},
            "gate": {"accuracy": {"min": 0.01}},
        }
        config.write_text(json.dumps(settings))
        return measure(
            f"densepack, {rows:,} x {columns:,}{note}", [*DENSEPACK, "run", config], root
        )

    def peer(name, rows):
        root = folder / f"{name}-{rows}"
        command = [*PEERS, name, table(folder, rows, 288), root]
        return measure(f"{name.replace('_', ' ')}, {rows:,} x 288", command, root)

    def predict(rows):
        model, out = folder / "densepack-10000x288", folder / "predictions.csv"
        command = [*DENSEPACK, "predict", model, table(folder, rows, 288), "--out", out]
        return measure(f"densepack predict, {rows:,} x 288", command)

    names = ("tfx", "tensorflow", "apache-beam", "pyarrow", "pandas", "scikit-learn")
    print(f"Python {platform.python_version()},", ", ".join(f"{n} {version(n)}" for n in names))
    memory = psutil.virtual_memory().total / 1e9
    print(f"{processor()}, {psutil.cpu_count()} cores, {memory:.0f} GB\n")
    print("| Run | Seconds | Peak GB | Seconds by step |\n|---|---|---|---|")
    small, again = ours(10_000), ours(10_000, note=", repeated")
    large, huge, wide = ours(100_000), ours(1_000_000), ours(10_000, 2880)
    predicting = -predict(10).seconds + predict(100_000).seconds
    base_small, base = (peer("in_memory", rows).steps["work"] for rows in (10_000, 100_000))

    def added(cost):
        return (cost(large) - cost(small)) / (base - base_small)

    def packing(run):
        return run.steps["ExampleGen"] + run.steps["Transform"]

    linear = (huge.seconds - large.seconds) / 10 / (large.seconds - small.seconds)
    results = [
        ("Added time a row, ingest and Transform, over in memory", added(packing), "at most", 4),
        ("Added time a row, whole run, over in memory", added(lambda r: r.seconds), "at most", 20),
        ("Peak GB, 100,000 rows", large.gigabytes, "at most", 2.5),
        ("Peak GB, 1,000,000 rows", huge.gigabytes, "at most", 3),
        ("Added time a row past 100,000 rows, over that before", linear, "at most", 1.25),
        ("2,880 columns over 288", wide.seconds / small.seconds, "at most", 10),
        ("A repeated run over a cold one", again.seconds / small.seconds, "at most", 0.33),
        ("predict less start-up, 100,000 rows, over in memory", predicting / base, "at most", 2),
    ]
    if peers:
        each, hand = peer("per_column", 10_000), peer("by_hand", 10_000)
        hand_large = peer("by_hand", 100_000)
        transform = each.steps["Transform"] / small.steps["Transform"]
        results[:0] = [
            ("Speed over per column, 10,000 rows", each.seconds / small.seconds, "at least", 10),
            ("Speed over by hand, 10,000 rows", hand.seconds / small.seconds, "at least", 3),
            ("Speed over by hand, 100,000 rows", hand_large.seconds / large.seconds, "at least", 5),
            ("Transform's speed over per column, 10,000 rows", transform, "at least", 25),
        ]
    print("\n| Measure | Found | Target | Met |\n|---|---|---|---|")
    for title, found, bound, target in results:
        met = found <= target if bound == "at most" else found >= target
        print(f"| {title} | {found:.2f} | {bound} {target} | {'yes' if met else 'no'} |")


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-stock", action="store_true", help="skip the slow stock TFX peers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), not arguments.no_stock)
