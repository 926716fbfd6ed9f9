"""Settings that are too long for one argument of a task, such as 20,000 listed column names.

The platform gives a task all its parameters in one argument, and Linux refuses one of more than
131,072 bytes. So long values travel beside it, compressed and in pieces.
"""

import base64
import json
import zlib
from collections import defaultdict
from typing import Any

from densepack.core.errors import InputError

_FLAG = "--densepack_parameter="
_LONGEST = 1 << 14
_PIECE, _ONE_ARGUMENT = 100_000, 130_000


def move_to_arguments(task: dict[str, Any], container: dict[str, Any]) -> None:
    """Edits a compiled task and its container."""
    for name, parameter in task.get("inputs", {}).get("parameters", {}).items():
        value = parameter.get("runtimeValue", {}).get("constant")
        if isinstance(value, str) and len(value) > _LONGEST:
            text = base64.b64encode(zlib.compress(value.encode(), 9)).decode()
            pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
            container["args"] += [f"{_FLAG}{name}:{piece}" for piece in pieces]
            parameter["runtimeValue"]["constant"] = "given in the arguments"


def check_for_kfp(container: dict[str, Any]) -> None:
    """KFP gives its driver a task's whole container as one argument, pieces and all."""
    if len(json.dumps(container)) > _ONE_ARGUMENT:
        raise InputError(
            "the settings are too long for KFP, which takes about 12,000 listed column names; "
            "write them as ranges such as t1..t288, or use Vertex AI"
        )


def restore(invocation: dict[str, Any], arguments: list[str]) -> list[str]:
    """Puts the values back into a task's ExecutorInput, and returns the other arguments."""
    texts: dict[str, str] = defaultdict(str)
    for argument in arguments:
        if argument.startswith(_FLAG):
            name, _, piece = argument.removeprefix(_FLAG).partition(":")
            texts[name] += piece
    for name, text in texts.items():
        invocation["inputs"]["parameterValues"][name] = zlib.decompress(
            base64.b64decode(text)
        ).decode()
    return [argument for argument in arguments if not argument.startswith(_FLAG)]
