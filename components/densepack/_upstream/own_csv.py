"""A copy of the `csv` module's reader, whose limit on a cell is not that of the whole process."""

import importlib.util
from typing import Any

_spec: Any = importlib.util.find_spec("_csv")
csv: Any = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(csv)
