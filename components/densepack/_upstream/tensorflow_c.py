"""Runs a SavedModel through TensorFlow's C API, whose library is part of its Python package.

That library loads in a third of a second, where `import tensorflow` takes several. It has the same
kernels, and reads a model with the loader that TensorFlow Serving uses.
"""

import ctypes
import functools
import importlib.util
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tensorboard.compat.proto import config_pb2, meta_graph_pb2, types_pb2

# The result and the arguments of each function, as `tensorflow/c/c_api.h` declares them.
_P = c_void_p
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "TF_NewStatus": (_P,),
    "TF_GetCode": (c_int, _P),
    "TF_Message": (c_char_p, _P),
    "TF_DeleteStatus": (None, _P),
    "TF_NewBuffer": (ctypes.POINTER(c_size_t * 2),),  # The address and the length of its data.
    "TF_DeleteBuffer": (None, _P),
    "TF_NewGraph": (_P,),
    "TF_GraphOperationByName": (_P, _P, c_char_p),
    "TF_DeleteGraph": (None, _P),
    "TF_NewSessionOptions": (_P,),
    "TF_SetConfig": (None, _P, c_char_p, c_size_t, _P),
    "TF_DeleteSessionOptions": (None, _P),
    "TF_LoadSessionFromSavedModel": (_P, _P, _P, c_char_p, _P, c_int, _P, _P, _P),
    "TF_SessionRun": (None, _P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P),
    "TF_DeleteSession": (None, _P, _P),
    "TF_AllocateTensor": (_P, c_int, _P, c_int, c_size_t),
    "TF_NumDims": (c_int, _P),
    "TF_Dim": (c_int64, _P, c_int),
    "TF_TensorData": (_P, _P),
    "TF_DeleteTensor": (None, _P),
    "TF_StringInit": (None, _P),
    "TF_StringAssignView": (None, _P, c_char_p, c_size_t),
    "TF_StringGetDataPointer": (_P, _P),
    "TF_StringGetSize": (c_size_t, _P),
}
# Grappler's other passes, and its second round, double the wait for a first answer. They do not
# make the default models quicker.
_GRAPPLER = {
    "optimizers": ["pruning", "function", "dependency", "constfold", "remap"],
    "meta_optimizer_iterations": "ONE",
}
_CONFIG = config_pb2.ConfigProto(
    allow_soft_placement=True,
    gpu_options={"allow_growth": True},
    graph_options={"rewrite_options": _GRAPPLER},
)
_LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"
_STRING_BYTES = 3 * ctypes.sizeof(c_size_t)  # The size of a TF_TString.
_BAD_INPUT = (3, 15)  # The codes for an invalid argument, and for bytes that cannot be decoded.
_NUMPY_NAMES = {"DT_FLOAT": "float32", "DT_STRING": "object"}  # The others are alike.


class Failure(RuntimeError):
    """TensorFlow has reported an error."""


class InvalidArgument(Failure):
    """The graph has refused its inputs."""


class Spec(NamedTuple):
    """One input or output of a signature."""

    tensor: str  # Its name in the graph.
    kind: str  # Such as DT_FLOAT.
    shape: tuple[int, ...]  # The batch's size is -1.

    @property
    def dtype(self) -> np.dtype:
        """NumPy's type for it. Text is `object`."""
        return np.dtype(_NUMPY_NAMES.get(self.kind) or self.kind.removeprefix("DT_").lower())


class Signature(NamedTuple):
    """What a signature takes and gives, in order of name."""

    inputs: dict[str, Spec]
    outputs: dict[str, Spec]


class _Port(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


class SavedModel:
    """A loaded model, which several threads may run at once."""

    def __init__(self, folder: str) -> None:
        _refuse_a_fork()
        c, tags, config = _library(), (c_char_p * 1)(b"serve"), _CONFIG.SerializeToString()
        self._folder, self._graph = folder, c.TF_NewGraph()
        weakref.finalize(self, c.TF_DeleteGraph, self._graph).atexit = False
        with ExitStack() as stack:
            stack.callback(c.TF_DeleteSessionOptions, options := c.TF_NewSessionOptions())
            stack.callback(c.TF_DeleteBuffer, buffer := c.TF_NewBuffer())
            _checked(c.TF_SetConfig, options, config, len(config))
            what = os.fsencode(folder), tags, len(tags), self._graph, buffer
            self._session = _checked(c.TF_LoadSessionFromSavedModel, options, None, *what)
            weakref.finalize(self, _checked, c.TF_DeleteSession, self._session).atexit = False
            described = meta_graph_pb2.MetaGraphDef.FromString(ctypes.string_at(*buffer.contents))
        self.signatures = {
            name: Signature(_specs(signature.inputs), _specs(signature.outputs))
            for name, signature in sorted(described.signature_def.items())
            if signature.inputs  # The one that fills the tables has none.
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy loads the model anew, because the addresses that this one holds are its own."""
        return SavedModel, (self._folder,)

    def run(self, signature: Signature, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Computes a signature's outputs. Text is given as `str` or `bytes`, and comes as `bytes`.

        Raises:
            InvalidArgument: If the graph refuses the inputs.
        """
        _refuse_a_fork()
        c, (taken, wanted) = _library(), signature
        with ExitStack() as stack:
            tensors = [_tensor(inputs[name], spec, stack) for name, spec in taken.items()]
            results = (c_void_p * len(wanted))()
            feeds = self._ports(taken.values()), (c_void_p * len(taken))(*tensors), len(taken)
            fetches = self._ports(wanted.values()), results, len(wanted)
            _checked(c.TF_SessionRun, self._session, None, *feeds, *fetches, None, 0, None)
            for result in results:
                stack.callback(c.TF_DeleteTensor, result)
            return dict(zip(wanted, map(_array, results, wanted.values()), strict=True))

    def _ports(self, specs: Iterable[Spec]) -> ctypes.Array:
        names, find = (s.tensor.rpartition(":") for s in specs), _library().TF_GraphOperationByName
        ports = [_Port(find(self._graph, name.encode()), int(index)) for name, _, index in names]
        return (_Port * len(ports))(*ports)


@functools.cache
def _library() -> ctypes.CDLL:
    package = importlib.util.find_spec("tensorflow")
    assert package and package.origin, "TFX depends on TensorFlow"
    with ExitStack() as stack:
        if _LOG_LEVEL not in os.environ:  # It is read once, at the load. Failures come as statuses.
            os.putenv(_LOG_LEVEL, "3")
            stack.callback(os.unsetenv, _LOG_LEVEL)
        library = ctypes.CDLL(str(min(Path(package.origin).parent.glob("libtensorflow_cc.*"))))
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


_first_process = functools.cache(os.getpid)


def _refuse_a_fork() -> None:
    """A fork has none of TensorFlow's threads, and would wait for them for ever."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "TensorFlow cannot run in a fork of a process that has loaded a model; "
            "start the process with multiprocessing's spawn method"
        )


def _checked(function: Any, *arguments: Any) -> Any:
    """Calls a function whose last argument is a status, and raises if that tells of a failure."""
    c = _library()
    status = c.TF_NewStatus()
    try:
        result = function(*arguments, status)
        if code := c.TF_GetCode(status):
            kind = InvalidArgument if code in _BAD_INPUT else Failure
            raise kind(c.TF_Message(status).decode(errors="replace"))
        return result
    finally:
        c.TF_DeleteStatus(status)


def _specs(tensors: Mapping[str, Any]) -> dict[str, Spec]:
    kind = types_pb2.DataType.Name
    return {
        name: Spec(info.name, kind(info.dtype), tuple(d.size for d in info.tensor_shape.dim))
        for name, info in sorted(tensors.items())
    }


def _tensor(cells: np.ndarray, spec: Spec, stack: ExitStack) -> int:
    """Returns a new tensor, which lasts until the stack is closed."""
    c, cells = _library(), np.ascontiguousarray(cells, spec.dtype)
    size = cells.size * _STRING_BYTES if cells.dtype == object else cells.nbytes
    shape = (c_int64 * cells.ndim)(*cells.shape)
    tensor = c.TF_AllocateTensor(types_pb2.DataType.Value(spec.kind), shape, cells.ndim, size)
    stack.callback(c.TF_DeleteTensor, tensor)
    if cells.dtype != object:
        ctypes.memmove(c.TF_TensorData(tensor), cells.ctypes.data, size)
        return tensor
    texts = [cell.encode() if isinstance(cell, str) else cell for cell in cells.flat]
    stack.callback(texts.clear)  # The tensor only points at these, so they must last as long.
    for place, text in zip(_strings_in(tensor, len(texts)), texts, strict=True):
        c.TF_StringInit(place)
        c.TF_StringAssignView(place, text, len(text))
    return tensor


def _array(tensor: int, spec: Spec) -> np.ndarray:
    c = _library()
    cells = np.empty([c.TF_Dim(tensor, axis) for axis in range(c.TF_NumDims(tensor))], spec.dtype)
    if cells.dtype != object:
        ctypes.memmove(cells.ctypes.data, c.TF_TensorData(tensor), cells.nbytes)
        return cells
    cells.reshape(-1)[:] = [
        ctypes.string_at(c.TF_StringGetDataPointer(place), c.TF_StringGetSize(place))
        for place in _strings_in(tensor, cells.size)
    ]
    return cells


def _strings_in(tensor: int, count: int) -> Sequence[int]:
    """Returns the address of each of a tensor's strings."""
    first = _library().TF_TensorData(tensor) or 0
    return range(first, first + count * _STRING_BYTES, _STRING_BYTES)
