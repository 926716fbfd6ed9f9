"""Settings that are too long for one argument of a task, such as 20,000 listed column names.

The platform gives a task all its parameters in one argument, and Linux refuses one of more than
131,072 bytes. So long values travel beside it, compressed and in pieces.
"""

import base64
import zlib
from collections import defaultdict
from typing import Any

_FLAG = "--densepack_parameter="
_LONGEST = 1 << 14
_PIECE = 100_000


def move_to_arguments(task: dict[str, Any], container: dict[str, Any]) -> None:
    """Edits a compiled task and its container."""
    for name, parameter in task.get("inputs", {}).get("parameters", {}).items():
        value = parameter.get("runtimeValue", {}).get("constant")
        if isinstance(value, str) and len(value) > _LONGEST:
            text = base64.b64encode(zlib.compress(value.encode(), 9)).decode()
            pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
            container["args"] += [f"{_FLAG}{name}:{piece}" for piece in pieces]
            parameter["runtimeValue"]["constant"] = "given in the arguments"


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
