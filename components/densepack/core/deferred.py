"""Libraries that take seconds to load, and are imported when one of their names is first used.

`check` and `predict` need the tasks, and must not wait for TensorFlow on their account.
"""

import importlib
from typing import Any


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self._module), name)


tf: Any = _Deferred("tensorflow")
sparse: Any = _Deferred("scipy.sparse")
