"""Continues from the weights of an earlier export."""

from dataclasses import dataclass

import numpy as np
import tf_keras as keras

from densepack.artifacts import versions, weights
from densepack.artifacts.layout import Layout
from densepack.core.errors import InputError
from densepack.core.names import expand
from densepack.settings.model import Model


@dataclass
class Start:
    """The model to continue from."""

    layout: Layout
    weights: list[np.ndarray]

    @classmethod
    def find(cls, model: Model, base_model: str | None) -> "Start | None":
        """Returns None for a cold start, as `served` gives while nothing is served."""
        if model.warm_start not in (None, "served"):
            base_model = versions.verified(versions.resolve(str(model.warm_start))).folder
        if not base_model or not versions.is_model(base_model):
            return None
        return cls(Layout.read(base_model), weights.read(base_model))

    def channel_order(self, layout: Layout) -> list[str] | None:
        """Returns the order of the channels that the weights expect."""
        order = self.layout.network_channels or list(self.layout.pack.channels)
        return order if order and set(order) == layout.pack.channels.keys() else None

    def restore(self, network: keras.Model, layout: Layout) -> None:
        """Gives a network the weights, or refuses with the difference between the two models."""
        before, now = _meaning(self.layout, self.weights), _meaning(layout, network.get_weights())
        changes = [
            f"{key} was {before[key]} and is {now[key]}" for key in now if now[key] != before[key]
        ]
        if _slots(self.layout) != _slots(layout):
            changes.append("its columns are in another order")
        if difference := layout.mismatch(self.layout) or next(iter(changes), None):
            raise InputError(
                f"cannot warm start from that model: {difference}; undo the change, "
                "or unset model.warm_start"
            )
        network.set_weights(self.weights)


def _slots(layout: Layout) -> tuple[str, ...]:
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
        "model.quantiles": list(layout.trained_label.quantiles),
        "the architecture (its weights' shapes)": [list(array.shape) for array in arrays],
    }
