"""Calls a function in a new Python process.

`multiprocessing` would run the caller's script again there, and a notebook has none to run.
"""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from densepack.core.errors import InputError

_Result = TypeVar("_Result")


def call(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Returns the result, or raises the failure again. That process finds this one's modules."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with tempfile.TemporaryDirectory() as folder:
        work, outcome = Path(folder, "work"), Path(folder, "outcome")
        work.write_bytes(pickle.dumps((function, arguments)))
        command = [sys.executable, "-m", __name__, str(work), str(outcome)]
        done = subprocess.run(command, env=environment, input=b"", capture_output=True)
        if not outcome.exists():
            last = done.stderr.decode(errors="replace")[-2000:]
            raise RuntimeError(f"the run's process ended with status {done.returncode}\n{last}")
        result, error, details = pickle.loads(outcome.read_bytes())
    if error:
        raise error from None if isinstance(error, InputError) else RuntimeError(details)
    return result


def _outcome(work: bytes) -> bytes:
    function, arguments = pickle.loads(work)
    try:
        return pickle.dumps((function(*arguments), None, ""))
    except Exception as error:  # Only the plain kinds are sure to come through a pickle.
        plain = isinstance(error, InputError) or type(error).__module__ == "builtins"
        return pickle.dumps(
            (None, error if plain else RuntimeError(repr(error)), traceback.format_exc())
        )


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(_outcome(Path(sys.argv[1]).read_bytes()))
    gc.freeze()  # As in `cli.main`.
