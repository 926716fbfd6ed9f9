"""An install that cannot work ends at once, with the reason."""

import os
import runpy
import subprocess
import sys

import pytest

from support.tables import REPOSITORY

obstacle = runpy.run_path(str(REPOSITORY / "hatch_build.py"))["obstacle"]


@pytest.mark.parametrize(
    ("machine", "glibc", "python", "is_pip", "reason"),
    [
        ("Linux-x86_64", "2.36", (3, 11), False, None),
        ("Linux-x86_64", "2.39", (3, 13), True, None),
        ("Darwin-arm64", "", (3, 12), True, None),
        ("Linux-x86_64", "2.36", (3, 12), False, "uv venv --python 3.11"),
        ("Linux-x86_64", "2.36", (3, 11), True, "pip refuses"),
        ("Linux-x86_64", "", (3, 12), False, "without glibc"),
        ("Windows-AMD64", "", (3, 12), True, "WSL 2"),
    ],
)
def test_each_machine_gets_its_reason(machine, glibc, python, is_pip, reason):
    found = obstacle(machine, glibc, python, is_pip)
    assert found is None if reason is None else reason in found


def test_a_build_stops_with_it(tmp_path):
    build = "import platform, hatchling.build as b; platform.system = lambda: 'Windows'; "
    command = [sys.executable, "-c", f"{build}b.build_wheel({os.fspath(tmp_path)!r})"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode and "densepack cannot be installed here" in done.stderr
