"""Makes forecasts add up, by minimum trace reconciliation (Wickramasuriya and others, 2019).

The covariance of the errors is taken to be diagonal, so that every matrix is sparse.
"""

import numpy as np

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.windows import WindowSpec
from densepack.series.findings import Counts
from densepack.series.hierarchy import Hierarchy
from densepack.tasks.base import Outputs, observed_mean


def reconciled(hierarchy: Hierarchy, spec: WindowSpec, rows: Rows, outputs: Outputs) -> Outputs:
    """Takes all the windows of some origins. A total that lacks a part's window gets NaN.

    Each interval keeps its own width, and moves with its forecast.
    """
    history = rows.values.reshape(len(rows), spec.depth, -1)[:, spec.target_channels]
    own = outputs["prediction"].reshape(len(rows), spec.horizon, -1).astype(np.float64)
    series = rows.columns[examples.SERIES]
    is_total = series >= len(hierarchy.parts)
    variances = _variances(history)
    # A total whose newest reading is a gap knows less than its parts do.
    variances[is_total[:, None] & np.isnan(history[:, :, -1])] = np.inf
    may_be_negative = (history < 0).any(axis=2) | (own < 0).any(axis=1)
    floors = np.where(may_be_negative, -np.inf, 0)

    found = np.empty_like(own)
    origins = rows.columns[examples.TIME]
    order = origins.argsort(kind="stable")
    for windows in np.split(order, np.flatnonzero(np.diff(origins[order])) + 1):
        for target in range(own.shape[2]):
            given = (cells[windows, ..., target] for cells in (own, variances, floors))
            found[windows, :, target] = _at_one_origin(hierarchy, series[windows], *given)

    result = {"prediction": found.reshape(outputs["prediction"].shape)}
    if "quantiles" in outputs:
        quantiles = outputs["quantiles"].reshape(*own.shape, -1) + (found - own)[..., None]
        quantiles = np.maximum(quantiles, np.where(found < 0, -np.inf, floors[:, None])[..., None])
        quantiles[np.isnan(history).all(axis=(1, 2))] = np.nan
        result["quantiles"] = quantiles.reshape(outputs["quantiles"].shape).astype(np.float32)
    return result


def blanks(outputs: Outputs) -> Counts:
    """Counts the reconciled windows that have no forecast, and those that have no interval."""

    def are_blank(name: str) -> np.ndarray:
        cells = outputs.get(name, outputs["prediction"])
        return np.isnan(cells.reshape(len(cells), -1)).all(axis=1)

    lacking = are_blank("prediction")
    unread = are_blank("quantiles") & ~lacking
    return Counts({"total lacks a part": int(lacking.sum()), "total unread": int(unread.sum())})


def minimum_trace(hierarchy: Hierarchy, forecasts: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Returns the parts' `[parts, steps]` forecasts, given every series' own.

    A part whose variance is 0 does not move, and a total whose variance is infinite has no say.
    """
    from scipy.sparse import diags
    from scipy.sparse.linalg import splu

    count = len(hierarchy.parts)
    has_a_say = np.isfinite(variances[count:]) & (hierarchy.added(variances[:count]) > 0)
    if not has_a_say.any():
        return forecasts[:count]
    sums = hierarchy.sums[has_a_say]
    weighted = diags(variances[:count]) @ sums.T
    covariance = sums @ weighted
    # Two totals may have the same parts, which without this would make the system singular.
    own = np.maximum(variances[count:][has_a_say], 1e-9 * covariance.diagonal())
    excess = forecasts[count:][has_a_say] - sums @ forecasts[:count]
    factors = splu((covariance + diags(own)).tocsc(), permc_spec="MMD_AT_PLUS_A")
    return forecasts[:count] + weighted @ factors.solve(excess)


def _variances(history: np.ndarray) -> np.ndarray:
    """A window's own changes stand in for its errors, so that a new series has a weight too.

    The parts' errors go together, which a diagonal cannot show, so their squares would trust the
    parts' sum too much. The root lies halfway between those and equal weights.
    """
    readings = history.astype(np.float64)
    changes = observed_mean(np.diff(readings) ** 2)
    return np.sqrt(np.where(np.isnan(changes), np.nan_to_num(observed_mean(readings**2)), changes))


def _at_one_origin(
    hierarchy: Hierarchy,
    series: np.ndarray,
    forecasts: np.ndarray,
    variances: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    count = len(hierarchy.parts)

    def of_all(cells: np.ndarray, absent: float) -> np.ndarray:
        found = np.full((count + len(hierarchy.totals), *cells.shape[1:]), absent)
        found[series] = cells
        return found

    forecasts = of_all(forecasts, np.nan)
    variances = of_all(variances, np.inf)
    is_lacking = np.isinf(variances[:count])
    variances[:count][is_lacking] = 0
    if hierarchy.absence_is_zero:
        forecasts[:count][is_lacking] = 0
    else:
        variances[count:][hierarchy.added(is_lacking) > 0] = np.inf
    parts = minimum_trace(hierarchy, forecasts, variances)
    parts = np.maximum(parts, of_all(floors, 0.0)[:count, None])
    return np.concatenate([parts, hierarchy.added(parts)])[series]
