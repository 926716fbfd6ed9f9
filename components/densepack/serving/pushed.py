"""A pushed model, and the one call by which every command gets its predictions."""

import functools
from collections.abc import Callable

import numpy as np

from densepack import tasks
from densepack.artifacts import examples, versions
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout
from densepack.artifacts.store import Store
from densepack.core import gaps, spelling
from densepack.series.hierarchy import Hierarchy
from densepack.series.reconciliation import reconciled
from densepack.serving.predictor import Predictor
from densepack.tasks.base import Outputs


class PushedModel:
    """A version that has been found whole. Its graph is loaded when it is first needed.

    Attributes:
        record: How its data was read. An export that densepack did not push has none.
        window: Its windows, if it was trained on readings in time.
        store: That of its root, if it was given by its root.
    """

    def __init__(self, path: str, number: int | None = None) -> None:
        self.version = versions.verified(versions.resolve(path, number))
        self.layout = Layout.read(self.version.folder)
        self.task = tasks.of(self.layout)
        self.record = IngestRecord.find(self.version.extras)
        self.data = self.record.data if self.record else None
        self.window = self.record.window if self.record else None
        is_a_root = self.version.folder != path.rstrip("/") and self.version.is_under_a_root
        self.store = Store.under(self.version.root) if is_a_root else None

    def __reduce__(self) -> tuple[Callable[[str], "PushedModel"], tuple[str]]:
        return _on_a_worker, (self.version.folder,)

    def predict(self, rows: Rows, hierarchy: Hierarchy | None = None) -> Outputs:
        """Returns the model's outputs. Times of day that training never read are left blank.

        With a `hierarchy`, the rows are all the windows of some origins, and the forecasts add up.
        """
        outputs = self.predictor(rows)
        if hierarchy and self.window:
            outputs = reconciled(hierarchy, self.window, rows, outputs)
        if not (self.window and self.record and self.record.closed):
            return outputs
        frequency = self.window.frequency
        origins = frequency.periods(rows.columns[examples.TIME])
        ahead = origins[:, None] + np.arange(1, self.window.horizon + 1)
        is_closed = np.isin(ahead % frequency.seasons["day"], self.record.closed)
        outputs = {name: cells.copy() for name, cells in outputs.items()}
        for cells in outputs.values():
            cells[is_closed] = np.nan
        return outputs

    @functools.cached_property
    def predictor(self) -> Predictor:
        """The loaded graph."""
        return Predictor(self.version.folder)

    @functools.cached_property
    def categories(self) -> dict[str, set[str]]:
        """The values that each declared category had in training, with those that mean a blank.

        In a series' key, nothing means a blank.
        """
        data, keys = self.data, self.window.keys if self.window else ()
        blanks = (*gaps.WORDS, spelling.PICTURES[""])
        known = {side.key: side.categories for side in self.layout.features if side.categories}
        return {
            side.column: {*known[f"{side.name}_x"], *(() if side.column in keys else blanks)}
            for side in self.layout.inputs
            if data and side.column in data.features_of("category") and f"{side.name}_x" in known
        }


@functools.lru_cache(1)
def _on_a_worker(folder: str) -> PushedModel:
    return PushedModel(folder)
