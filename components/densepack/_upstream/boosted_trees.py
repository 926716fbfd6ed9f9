"""The nodes of scikit-learn's histogram-based boosted trees, which it has no public way to give."""

from typing import Any, NamedTuple

import numpy as np


class Forest(NamedTuple):
    """Every tree's nodes, one tree after the other. A leaf is both of its own children."""

    start: float  # The prediction before the first tree.
    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # Of each node in turn: that for values up to its threshold, and above.
    values: np.ndarray


def forest_of(model: Any) -> Forest:
    """Takes a fitted `HistGradientBoostingRegressor` whose inputs are float32, with no NaN."""
    trees = [tree.nodes for (tree,) in model._predictors]
    sizes, nodes = list(map(len, trees)), np.concatenate(trees)
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)
    children = np.where(nodes["is_leaf"], np.arange(len(nodes)), children)
    exact = nodes["num_threshold"]
    near = exact.astype(np.float32)
    return Forest(
        float(np.ravel(model._baseline_prediction)[0]),
        roots.astype(np.int32),
        nodes["feature_idx"].astype(np.int32),
        np.where(near > exact, np.nextafter(near, np.float32("-inf")), near),
        children.T.ravel().astype(np.int32),
        nodes["value"].astype(np.float32),
    )
