"""The JSON of TensorFlow Serving's REST interface."""

import base64
import binascii
import json
import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from densepack._upstream.tensorflow_c import Spec
from densepack.artifacts.ingest import DateStyle
from densepack.artifacts.layout import Layout
from densepack.artifacts.windows import WindowSpec
from densepack.core import clock, gaps, spelling
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.reading.times import TimeReader
from densepack.series.axis import Axis, without_a_zone
from densepack.serving.predictor import Predictor
from densepack.settings.section import FLOAT32_MAX
from densepack.tasks.forecast import NO_HISTORY

MAX_ROWS, MAX_REPLY = 100_000, 1 << 22  # The second is in values.
_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)")
_NUMBERS = {int, float, type(None)}


class TooLarge(InputError):
    """The reply would pass its limit."""


def parsed(body: bytes) -> Any:
    """NaN and Infinity are gaps. Any infinity that is left was a number such as 1e400."""
    try:
        return json.loads(body, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not valid JSON: {str(error)[:200]}") from None


def answer(predictor: Predictor, spec: WindowSpec | None, request: Any) -> dict[str, Any]:
    """Returns the reply to a predict request, or raises `InputError` with what is wrong in it."""
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("the body must be an object that has either instances or inputs")
    name = request.get("signature_name") or "serving_default"
    if not isinstance(name, str) or name not in predictor.signatures:
        raise InputError(f"signature_name must be one of {', '.join(predictor.signatures)}")
    signature, by_row = predictor.signatures[name], "instances" in request
    specs = signature.inputs
    given = _by_name(request["instances"]) if by_row else request["inputs"]
    if not isinstance(given, dict):
        given = {"values" if "values" in specs else next(iter(specs)): given}
    if not (given.keys() == specs.keys() if by_row else given.keys() >= specs.keys()):
        found = describe([key[:40] for key in given]) or "none"
        raise InputError(
            f"the model takes the inputs {', '.join(specs)}, but the request has {found}"
        )
    inputs = {key: _tensor(key, given[key], kind) for key, kind in specs.items()}
    if len(rows := {len(cells) for cells in inputs.values()}) > 1:
        raise InputError(f"the inputs must have the same number of rows, not {sorted(rows)}")
    each = sum(abs(math.prod(output.shape)) for output in signature.outputs.values())
    if rows.pop() * each > MAX_REPLY:
        raise TooLarge(
            f"the reply would hold more than {MAX_REPLY:,} values, which is the limit; "
            f"send at most {MAX_REPLY // each:,} rows at a time"
        )
    if "values" in inputs:
        inputs |= _as_predict_reads(inputs, predictor.layout, spec)
    outputs = {key: _plain(cells) for key, cells in predictor.call(signature, inputs).items()}
    if len(outputs) == 1:
        return {"predictions" if by_row else "outputs": outputs.popitem()[1]}
    if not by_row:
        return {"outputs": outputs}
    lines = zip(*outputs.values(), strict=True)
    return {"predictions": [dict(zip(outputs, line, strict=True)) for line in lines]}


def signature_defs(predictor: Predictor) -> dict[str, Any]:
    """Returns the signatures as the metadata request gives them."""

    def described(specs: dict[str, Spec]) -> dict[str, Any]:
        return {
            name: {
                "dtype": s.kind,
                "tensor_shape": {
                    "dim": [{"size": str(size), "name": ""} for size in s.shape],
                    "unknown_rank": False,
                },
                "name": s.tensor,
            }
            for name, s in specs.items()
        }

    return {
        name: {
            "inputs": described(signature.inputs),
            "outputs": described(signature.outputs),
            "method_name": "tensorflow/serving/predict",
        }
        for name, signature in predictor.signatures.items()
    }


def _as_predict_reads(
    inputs: dict[str, np.ndarray], layout: Layout, spec: WindowSpec | None
) -> dict[str, np.ndarray]:
    """Returns the texts as the reader of files would give them, and refuses what it leaves out."""
    if layout.history:
        usable = layout.have_history(gaps.as_nan(inputs["values"], layout.pack.missing))
        if not usable.all():
            raise InputError(f"values, row {usable.argmin()}: {NO_HISTORY}")
    found = {}
    for side in (side for side in layout.inputs if side.is_text):
        cells = [spelling.composed(c.decode(errors="replace").strip()) for c in inputs[side.name]]
        if spec and side.column == spec.time:
            cells = _on_the_clock(cells, side.name, Axis.of(spec))
        found[side.name] = np.array(cells, object)
    return found


def _on_the_clock(times: list[str], name: str, axis: Axis) -> list[str]:
    """The graph takes a time as the series' own clock shows it."""
    given = [text if _WITH_OFFSET.fullmatch(text) else "" for text in times]
    if not any(given):
        return times
    if not axis.zone:
        raise without_a_zone(f"{name} has")
    read = TimeReader(name, DateStyle(), name).read(pa.array(given), lambda row: f"row {row}")
    instants = np.nan_to_num(read.clock - read.offset)
    shown = clock.iso(instants + clock.offsets_at(instants, axis.zone))
    return np.where(np.isnan(read.offset), np.array(times, object), shown).tolist()


def _by_name(instances: Any) -> Any:
    """Turns a list of objects into an object of lists."""
    if not isinstance(instances, list):
        raise InputError("instances must be a list")
    if not instances or not isinstance(instances[0], dict) or "b64" in instances[0]:
        return instances
    for number, instance in enumerate(instances):
        if not isinstance(instance, dict) or instance.keys() != instances[0].keys():
            raise InputError(f"instance {number} does not name the same inputs as instance 0")
    return {key: [instance[key] for instance in instances] for key in instances[0]}


def _tensor(name: str, rows: Any, spec: Spec) -> np.ndarray:
    if not isinstance(rows, list) or not 0 < len(rows) <= MAX_ROWS:
        raise InputError(f"{name} must be a list of 1 to {MAX_ROWS:,} rows")
    if len(spec.shape) == 1:  # The graph takes `[batch, 1]` as well.
        rows = [row[0] if isinstance(row, list) and len(row) == 1 else row for row in rows]
    if spec.dtype == object:
        return np.array([_text(name, cell) for cell in rows], object)
    width = spec.shape[1] if len(spec.shape) == 2 else None
    for number, row in enumerate(rows):
        if width and (not isinstance(row, list) or len(row) != width):
            found = f"{len(row)} values" if isinstance(row, list) else "no list"
            raise InputError(
                f"{name}: row {number} has {found}, and the model takes {width} values"
            )
        cells = row if width else [row]
        if not _NUMBERS.issuperset(map(type, cells)):
            wrong = next(cell for cell in cells if type(cell) not in _NUMBERS)
            raise InputError(
                f"{name}: row {number} holds {str(wrong)[:40]!r}; give a number or null"
            )
    try:
        values = np.array(rows, np.float64)
    except OverflowError:
        values = np.array(2 * FLOAT32_MAX)
    if (np.abs(values) > FLOAT32_MAX).any():
        raise InputError(f"{name} holds a number that is too large for float32")
    return values.astype(np.float32)


def _text(name: str, cell: Any) -> bytes:
    try:
        if isinstance(cell, dict):
            return base64.b64decode(cell["b64"] + "=" * (-len(cell["b64"]) % 4), b"-_", True)
        if not isinstance(cell, list | bool):
            return b"" if cell is None else str(cell).encode()
    except (KeyError, TypeError, ValueError, binascii.Error):
        pass
    raise InputError(f'{name} holds {ascii(cell)[:40]}; give text, null or {{"b64": ...}}')


def _plain(cells: np.ndarray) -> list[Any]:
    return (
        np.vectorize(bytes.decode, [object])(cells) if cells.dtype == object else cells
    ).tolist()
