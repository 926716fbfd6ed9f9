"""A file for each kind of forecaster."""

from densepack.modeling.forecasting.base import Forecaster
from densepack.modeling.forecasting.forecasters import linear, naive, network, smoothing, trees

FORECASTERS: list[type[Forecaster]] = [  # The simplest come first.
    naive.Naive,
    linear.Linear,
    smoothing.Smoothing,
    network.Network,
    trees.Trees,
]
