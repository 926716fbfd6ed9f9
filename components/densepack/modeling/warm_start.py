"""Continues from the weights of an earlier export."""

from dataclasses import dataclass

import numpy as np

from densepack.artifacts import versions, weights
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout
from densepack.core.errors import InputError
from densepack.core.names import expand
from densepack.reading.times import one_time, plain_style
from densepack.series.axis import Axis
from densepack.settings.model import Model


@dataclass(frozen=True)
class WarmStart:
    """The model to continue from."""

    layout: Layout
    weights: list[np.ndarray]
    record: IngestRecord | None

    @classmethod
    def find(cls, model: Model, base_model: str | None) -> "WarmStart | None":
        """Returns None for a cold start, as `served` gives while nothing is served."""
        if model.warm_start not in (None, "served"):
            base_model = versions.verified(versions.resolve(str(model.warm_start))).folder
        if not base_model or not versions.is_model(base_model):
            return None
        record = IngestRecord.find(versions.Version(base_model).extras)
        folder = versions.judged(base_model)  # Refitted weights would leak the eval rows.
        return cls(Layout.read(folder), weights.read(folder), record)

    @property
    def trained_until(self) -> float:
        """The first period that a forecast has not learned, or infinity if that is not known."""
        if not (self.record and self.record.window and self.record.trained_until):
            return np.inf
        axis = Axis.of(self.record.window)
        time = one_time(self.record.trained_until, plain_style(axis.frequency), "trained_until")
        return axis.first_period_from(time)

    def channel_order(self, layout: Layout) -> list[str] | None:
        """Returns the order of the channels that the weights expect."""
        order = self.layout.network_channels or list(self.layout.pack.channels)
        return order if order and set(order) == layout.pack.channels.keys() else None

    def check(self, layout: Layout, old: list[np.ndarray], new: list[np.ndarray]) -> None:
        """Refuses, with the difference, unless some old weights can stand in for new ones."""
        before, now = _meaning(self.layout, old), _meaning(layout, new)
        changes = [
            f"{key} was {before[key]} and is {now[key]}" for key in now if now[key] != before[key]
        ]
        if _columns(self.layout) != _columns(layout):
            changes.append("its columns are in another order")
        if difference := layout.mismatch(self.layout) or next(iter(changes), None):
            raise InputError(
                f"cannot warm start from that model: {difference}; undo the change, "
                "or unset model.warm_start"
            )


def _columns(layout: Layout) -> tuple[str, ...]:
    channels = layout.pack.channels
    order = layout.network_channels or channels
    return expand(entry for name in order for entry in channels[name]) or layout.pack.names


def _meaning(layout: Layout, arrays: list[np.ndarray]) -> dict[str, object]:
    """Returns all beside the columns that decides what a weight means."""
    packing = {f"pack.{key}": getattr(layout.pack, key) for key in ("fill", "scale", "per", "mask")}
    return packing | {
        "pack.shape": list(layout.shape),
        "the list of classes": list(layout.trained_label.classes),
        "the list of side features": [side.key.removesuffix("_x") for side in layout.features],
        "the architecture (its weights' shapes)": [list(array.shape) for array in arrays],
    }
