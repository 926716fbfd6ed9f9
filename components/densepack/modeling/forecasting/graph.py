"""What is exported: from the packed windows to forecasts in the readings' own units."""

from dataclasses import dataclass

import tensorflow as tf

from densepack.modeling.forecasting.base import Cases, Forecaster
from densepack.modeling.forecasting.cases import CaseMaker
from densepack.modeling.forecasting.histories import Histories
from densepack.modeling.forecasting.intervals import Intervals
from densepack.modeling.forecasting.newcomers import Newcomers, error_units
from densepack.modeling.inputs import Tensors
from densepack.modeling.pretrained.member import PretrainedMember

_ROUNDING = 1e-5


@dataclass(frozen=True)
class ForecastGraph:
    """The fitted parts of a forecast, put together."""

    maker: CaseMaker
    forecaster: Forecaster
    newcomers: Newcomers
    intervals: Intervals | None
    pretrained: PretrainedMember | None

    def __call__(self, given: Tensors) -> tf.Tensor:
        """Returns `[windows, horizon, targets]`, with a last axis of it and any quantiles."""
        maker, spec = self.maker, self.maker.spec
        histories = maker.histories(given)
        measured = maker.measured(given, histories)
        if self.pretrained:
            theirs = self.pretrained(given, histories, measured)
            share = self.pretrained.shares(histories)
        histories = histories.latest(spec.min_history)
        cases = measured.cases
        change = self.newcomers.change(histories, cases, self.forecaster.predict(cases))
        if self.pretrained:
            change += share * (theirs[:, :, 0] - change)
        change = self._with_clean_seasons(histories, cases, change)
        found = (measured.last + measured.spread * change)[:, :, None]
        if self.intervals:
            offsets = tf.where(
                self.newcomers.are_ordinary(histories)[:, None, None],
                self.intervals.offsets(cases),
                self.intervals.round_the_forecast(self.newcomers.offsets(histories)),
            )
            offsets *= error_units(maker, histories, measured)[:, :, None]
            if self.pretrained:
                own = (theirs[:, :, 1:] - theirs[:, :, :1]) * measured.spread[:, :, None]
                offsets += share[:, :, None] * (own - offsets)
            found = tf.concat([found, found + offsets], axis=2)
        if self.forecaster.problem.model.bounds is None:  # Otherwise the task applies those.
            floors = maker.scales.floors(histories.readings, histories.series)
            found = tf.maximum(found, maker.of_targets(floors)[:, None, None])
        found = tf.reshape(found, [-1, len(spec.targets), spec.horizon, found.shape[2]])
        found = tf.gather(found, maker.target_order.argsort(), axis=1)
        found = tf.transpose(found, [0, 2, 1, 3])
        return found if self.intervals else found[..., 0]

    def _with_clean_seasons(
        self, histories: Histories, cases: Cases, change: tf.Tensor
    ) -> tf.Tensor:
        """A history that varies, and repeats itself exactly, has no noise for a model to smooth.

        Only something that is known of the future could give a reason to depart from it.
        """
        spec = self.maker.spec
        readings = self.maker.of_targets(histories.readings)
        swing = tf.reduce_max(readings, axis=1) - tf.reduce_min(readings, axis=1)
        for place, season in enumerate(self.maker.seasons.values()):
            if 2 * season <= spec.min_history and not spec.ahead:
                misfit = tf.reduce_max(tf.abs(readings[:, season:] - readings[:, :-season]), axis=1)
                is_clean = misfit < _ROUNDING * swing
                change = tf.where(is_clean[:, None], cases.seasonal[:, :, place], change)
        return change
