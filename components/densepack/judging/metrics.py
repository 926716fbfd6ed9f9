"""The metrics of each task, as sums that add up over batches and are finished once."""

from collections.abc import Hashable

import numpy as np
from scipy import special

from densepack.layout import Label, moments_of
from densepack.modeling.grid import overlap

Sums = dict[Hashable, np.ndarray]

# The residual plot's grid, in standard deviations of the label: the truth, and the error.
TRUTH_EDGES = np.linspace(-4, 4, 41)
ERROR_EDGES = np.sinh(np.linspace(-4, 4, 81)) / np.sinh(4) * 4  # finer near 0
IOU_EDGES = np.linspace(0, 1, 21)


def add(total: Sums, more: Sums) -> Sums:
    """Returns the sums of both."""
    return total | {key: total.get(key, 0) + value for key, value in more.items()}


def trivial(label: Label, rows: int) -> np.ndarray:
    """Returns the outputs of a predictor that knows the training labels and sees no reading."""
    if label.classes:
        counts = np.array(list(label.classes.values()))
        guess = counts / counts.sum()
    else:
        targets = moments_of(label.targets)
        chance = [targets.count[0] / targets.rows] if label.task == "interval" else []
        guess = np.array([*targets.mean, *chance])
    return np.tile(guess, (rows, 1))


def sums(label: Label, truth: np.ndarray, outputs: np.ndarray) -> Sums:
    """Measures one batch: class names or `[rows, targets]` values, against `[rows, n]` outputs."""
    measure = {"classification": _class_sums, "regression": _error_sums, "interval": _overlap_sums}
    return measure[label.task](label, truth, outputs.astype(np.float64))


def finish(label: Label, total: Sums) -> tuple[dict[str, float], np.ndarray]:
    """Returns the metrics, NaN where the rows leave one undefined, and the report's table."""
    with np.errstate(invalid="ignore", divide="ignore"):
        if label.task == "classification":
            return _class_metrics(label, total)
        if label.task == "regression":
            return _error_metrics(total), total["table"]
        rows, right, contested, iou = total["counts"]
        return {"mean_iou": iou / contested, "accuracy": right / rows}, total["table"]


def _class_sums(label: Label, truth: np.ndarray, chances: np.ndarray) -> Sums:
    classes = len(label.classes)
    hits = truth[:, None] == np.array(list(label.classes), object)
    # AUC needs only the order of the scores, so they are counted in fine bins of their logit.
    bins = max(256, min(1 << 15, (1 << 19) // classes))
    place = (special.logit(chances).clip(-20, 20) + 20) / 40 * (bins - 1)
    cells = (np.arange(classes) * 2 + hits) * bins + np.nan_to_num(place).astype(int)
    found: Sums = {
        "log_loss": -np.log((chances * hits).sum(axis=1).clip(1e-15)).sum(),
        "scores": np.bincount(cells.ravel(), minlength=classes * 2 * bins).reshape(
            classes, 2, bins
        ),
    }
    guesses = chances.argmax(axis=1)
    for name in set(truth):
        found["guesses", name] = np.bincount(guesses[truth == name], minlength=classes)
    return found


def _class_metrics(label: Label, total: Sums) -> tuple[dict[str, float], np.ndarray]:
    """The table is the confusion matrix. Classes that the model lacks follow its own, as rows."""
    seen = {key[1] for key in total if isinstance(key, tuple)}
    names = [*label.classes, *sorted(seen - label.classes.keys())]
    confusion = np.array(
        [total.get(("guesses", n), [0] * len(label.classes)) for n in names], float
    )
    rows, right = (
        confusion.sum(axis=1),
        np.pad(confusion.diagonal(), (0, len(names) - len(label.classes))),
    )
    others, own = total["scores"].swapaxes(0, 1).astype(float)
    pairs = own.sum(axis=1) * others.sum(axis=1)
    wins = (own * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return {
        "accuracy": right.sum() / rows.sum(),
        "balanced_accuracy": (right / rows)[rows > 0].mean(),
        "auc": (wins / pairs)[pairs > 0].sum() / (pairs > 0).sum(),
        "log_loss": float(total["log_loss"] / rows.sum()),
    }, confusion


def _error_sums(label: Label, truth: np.ndarray, predicted: np.ndarray) -> Sums:
    targets, observed = moments_of(label.targets), ~np.isnan(truth)
    error = np.where(observed, predicted - truth, 0)
    offset = np.where(observed, truth - targets.mean, 0)
    unit = np.where(targets.std > 0, targets.std, 1)
    points = [(values / unit)[observed].clip(-4, 4) for values in (offset, error)]
    return {
        "errors": np.stack([observed, np.abs(error), error**2, offset, offset**2]).sum(axis=1),
        "table": np.histogram2d(*points, bins=(TRUTH_EDGES, ERROR_EDGES))[0],  # type: ignore[call-overload]
    }


def _error_metrics(total: Sums) -> dict[str, float]:
    count, absolute, squared, offset, offset_squared = total["errors"]
    spread = offset_squared - offset**2 / count
    varied = spread > 1e-12 * offset_squared
    return {
        "mae": absolute.sum() / count.sum(),
        "rmse": np.sqrt(squared.sum() / count.sum()),
        "r2": (1 - squared / spread)[varied].sum() / varied.sum(),
    }


def _overlap_sums(label: Label, truth: np.ndarray, found: np.ndarray) -> Sums:
    """A missed event and a false alarm each score 0. Rows rightly left alone are not scored."""
    event, alarm = ~np.isnan(truth[:, 0]), found[:, 2] >= 0.5
    iou = np.where(event & alarm, overlap(*found.T[:2], *truth.T.astype(float)), 0)[event | alarm]
    return {
        "counts": np.array([len(truth), (event == alarm).sum(), len(iou), iou.sum()]),
        "table": np.histogram(iou, IOU_EDGES)[0][None].astype(float),
    }
