"""Runs a command as a whole process, and prints its time and memory."""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

DENSEPACK = [sys.executable, "-m", "densepack_pipelines"]
RELEASE = "4c9955a"


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    gigabytes: float
    steps: dict


def hide_dask():
    """Nixtla's libraries import Dask's DataFrames if Dask is there, and those need pandas 2."""
    sys.modules["dask"] = None


def released(folder):
    """Returns the command that runs the latest release, from this clone's history."""
    (source := folder / RELEASE).mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
    return ["env", f"PYTHONPATH={source / 'components'}:{source / 'pipelines'}", *DENSEPACK]


def measure(title, command, root=None, times=1, status=0):
    """Returns the run with the median time. Each of several runs starts from an empty root."""
    runs = []
    for _ in range(times):
        if root and times > 1:
            shutil.rmtree(root, ignore_errors=True)
        runs.append(_once(title, command, root, status))
    run = sorted(runs, key=lambda run: run.seconds)[times // 2]
    slow = ", ".join(f"{name} {value:.2f}" for name, value in run.steps.items() if value >= 0.15)
    figures = f"{run.seconds:.1f} | {run.cpu_seconds:.1f} | {run.gigabytes:.2f}"
    print(f"| {title} | {figures} | {slow} |", flush=True)
    return run


def _once(title, command, root, status):
    """Samples the resident memory of the command's whole process tree."""
    with tempfile.TemporaryFile() as log:
        start, cpu, peak = time.perf_counter(), _cpu_of_children(), 0
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01 if time.perf_counter() - start < 2 else 0.1)
        seconds = time.perf_counter() - start
        if process.returncode != status:
            log.seek(0)
            sys.exit(f"{title} failed:\n{log.read().decode()[-3000:]}")
    steps = json.loads((root / "summary.json").read_text())["steps"] if root else {}
    steps = {name: step["seconds"] for name, step in steps.items()}
    return Run(seconds, _cpu_of_children() - cpu, peak / 1e9, steps)


def _cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
