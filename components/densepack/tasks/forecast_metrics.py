"""The arithmetic of a forecast's metrics. Sums may have leading axes, such as the series."""

import numpy as np

from densepack.core.quantiles import quantile
from densepack.tasks.base import Outputs, Sums, observed_mean

Figures = dict[str, np.ndarray]


def of_each_window(truth: np.ndarray, outputs: Outputs, has_interval: bool) -> Sums:
    """Returns what `plain` takes, with a first axis for the windows."""
    observed = ~np.isnan(truth)
    error = np.where(observed, outputs["prediction"].reshape(truth.shape) - truth, 0)
    size = np.where(observed, np.abs(truth), 0)
    found: Sums = {
        "by_step": np.einsum("wksv->wks", np.stack([observed, np.abs(error), error**2], axis=1)),
        "excess": np.einsum("wsv->w", error),
        "size": np.einsum("wsv->w", size),
    }
    if has_interval:
        low, high = (outputs["quantiles"][..., end].reshape(truth.shape) for end in (0, -1))
        found["covered"] = ((low <= truth) & (truth <= high)).sum(axis=(1, 2))
    return found


def plain(total: Sums) -> Figures:
    """Returns the metrics that need no naive baseline."""
    count, absolute, squared = np.moveaxis(total["by_step"].sum(axis=-1), -1, 0)
    size = np.where(total["size"] > 0, total["size"], np.nan)
    found = {"mae": absolute / count, "rmse": np.sqrt(squared / count), "mse": squared / count}
    found |= {"bias": total["excess"] / size, "wape": absolute / size}
    return found | ({"coverage": total["covered"] / count} if "covered" in total else {})


def to_compare(changes: np.ndarray, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    """Returns `[windows, values, 4]` sums over the steps.

    They are of the errors and the readings, and of the errors and the usual changes where both are
    known.
    """
    errors = np.abs(outputs["prediction"].reshape(truth.shape) - truth)
    steps, error, size = (
        np.einsum("wsv->wv", np.where(np.isnan(cells), 0, part))
        for cells, part in ((errors, 1.0), (errors, errors), (truth, np.abs(truth)))
    )
    return np.nan_to_num(np.stack([error, size, error + 0 * changes, steps * changes], axis=2))


def compared(own: np.ndarray, rivals: list[np.ndarray], counted: np.ndarray) -> Figures:
    """Each skill is against the baseline that is hardest to beat by that measure.

    It takes `[..., n, 4]` sums of `to_compare` for some values of some series, and which of those
    count beyond the pooled skill.
    """
    pooled = np.min([_skill(own.sum(axis=-2), rival.sum(axis=-2)) for rival in rivals], axis=0)
    # Where a baseline is exact, as it is for a dead sensor, there is no skill to be had.
    each = [np.where(counted & (r[..., 0] > 0), _skill(own, r), np.nan) for r in rivals]
    medians = quantile(np.array(each))
    changes = np.where(counted & (own[..., 3] > 0), own[..., 3], np.nan)
    return {
        "mase": observed_mean(own[..., 2] / changes),
        "skill": pooled,
        "series_skill": np.where(np.isnan(medians), pooled, medians).min(axis=0),
    }


def summed(groups: np.ndarray, count: int, cells: np.ndarray) -> np.ndarray:
    """Adds up the rows of each of so many groups."""
    order = groups.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    found = np.zeros((count, *cells.shape[1:]))
    found[groups[order[starts]]] = np.add.reduceat(cells[order], starts)
    return found


def _skill(own: np.ndarray, naive: np.ndarray) -> np.ndarray:
    """A model that repeats the baseline has a skill of exactly 0, whatever float32 rounds."""
    same = np.abs(own[..., 0] - naive[..., 0]) <= 1e-7 * (naive[..., 0] + naive[..., 1])
    return np.where(same, 0, 1 - own[..., 0] / naive[..., 0])
