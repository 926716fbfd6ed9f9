"""The JSON of TensorFlow Serving's REST interface."""

import base64
import binascii
import json
from typing import Any

import numpy as np

from densepack._upstream.tensorflow_c import Spec
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.serving.predictor import Predictor
from densepack.settings.section import FLOAT32_MAX

MAX_ROWS = 100_000
_NUMBERS = {int, float, type(None)}


def answer(predictor: Predictor, body: bytes) -> dict[str, Any]:
    """Returns the reply to a predict request, or raises `InputError` with what is wrong in it."""
    try:
        # NaN and Infinity are gaps. Any infinity that is left was a number such as 1e400.
        request = json.loads(body, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not valid JSON: {str(error)[:200]}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("the body must be an object that has either instances or inputs")
    name = request.get("signature_name") or "serving_default"
    if not isinstance(name, str) or name not in predictor.signatures:
        raise InputError(f"signature_name must be one of {', '.join(predictor.signatures)}")
    signature, by_row = predictor.signatures[name], "instances" in request
    specs = signature.inputs
    given = _by_name(request["instances"]) if by_row else request["inputs"]
    given = (
        given
        if isinstance(given, dict)
        else {"values" if "values" in specs else next(iter(specs)): given}
    )
    if given.keys() != specs.keys():
        found = describe([key[:40] for key in given]) or "none"
        raise InputError(
            f"the model takes the inputs {', '.join(specs)}, but the request has {found}"
        )
    inputs = {key: _tensor(key, given[key], spec) for key, spec in specs.items()}
    if len(rows := {len(cells) for cells in inputs.values()}) > 1:
        raise InputError(f"the inputs must have the same number of rows, not {sorted(rows)}")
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
            return base64.b64decode(cell["b64"], validate=True)
        if not isinstance(cell, list | bool):
            return b"" if cell is None else str(cell).encode()
    except (KeyError, TypeError, ValueError, binascii.Error):
        pass
    raise InputError(f'{name} holds {ascii(cell)[:40]}; give text, null or {{"b64": ...}}')


def _plain(cells: np.ndarray) -> list[Any]:
    return (
        np.vectorize(bytes.decode, [object])(cells) if cells.dtype == object else cells
    ).tolist()
