"""The pretrained model's part in a forecast. It reads whole windows, and has its own quantiles."""

import time
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf

from densepack.artifacts import pretrained
from densepack.artifacts.pretrained import PretrainedRecord
from densepack.core import progress
from densepack.modeling.dataset import TrainingData
from densepack.modeling.forecasting import selection
from densepack.modeling.forecasting.base import Cases, Forecaster
from densepack.modeling.forecasting.cases import CaseMaker, Measured
from densepack.modeling.forecasting.histories import Histories
from densepack.modeling.inputs import Tensors
from densepack.modeling.pretrained import fetching
from densepack.modeling.pretrained.chronos import Chronos
from densepack.settings.model import Model

_UNJUDGED_SHARE = 0.5
_FEWEST_READINGS = 6  # A shorter history is left to the naive baselines.
_BATCHES = 20


@dataclass(frozen=True)
class PretrainedMember:
    """The network, and its share of the blend."""

    maker: CaseMaker
    model: Model
    network: Chronos
    revision: str
    share: float = _UNJUDGED_SHARE

    @classmethod
    def loaded(cls, maker: CaseMaker, model: Model) -> "PretrainedMember":
        """Reads the weights that `model.pretrained` names."""
        progress.working(f"Trainer, loading {model.pretrained}")
        with fetching.fetched(str(model.pretrained)) as checkpoint:
            network = Chronos(checkpoint.config, checkpoint.weights())
        return cls(maker, model, network, checkpoint.revision)

    @property
    def record(self) -> PretrainedRecord:
        """What a version keeps."""
        name = str(self.model.pretrained)
        return PretrainedRecord(name=name, revision=self.revision, share=self.share)

    def __call__(self, given: Tensors, histories: Histories, measured: Measured) -> tf.Tensor:
        """Returns `[cases, horizon, 1 + quantiles]` changes from the last reading, in spreads."""
        maker = self.maker
        horizon, steps = maker.spec.horizon, min(maker.spec.history, pretrained.MOST_HISTORY)
        readings = maker.scales.cleaned(histories.readings, histories.series)[:, :, -steps:]
        changes = readings - readings[:, :, -1:]
        # Between -1 and 1, the squares can neither overflow nor vanish.
        unit = tf.maximum(tf.reduce_max(tf.abs(changes), axis=2, keepdims=True), 1e-37)
        is_read = tf.range(steps, 0, -1) <= histories.lengths[:, :, None]
        known = maker.whole_known(given)
        known_past = tf.pad(known, [(0, 0), (0, 0), (horizon, 0)], constant_values=np.nan)
        known_past = known_past[:, :, -steps - horizon : -horizon]
        past = [
            tf.where(is_read, changes / unit, np.nan),
            tf.where(tf.reduce_any(is_read, axis=1, keepdims=True), known_past, np.nan),
        ]
        unknown = tf.fill([tf.shape(readings)[0], readings.shape[1], horizon], np.nan)
        future = [unknown, known[:, :, -horizon:]] if maker.spec.ahead else [unknown]
        found = self.network(tf.concat(past, axis=1), tf.concat(future, axis=1))
        # Its quantiles may cross.
        found = -tf.math.top_k(-maker.of_targets(found), len(self.network.shares)).values
        spread = tf.where(measured.spread > 0, measured.spread, np.inf)
        varies = tf.cast(maker.of_targets(tf.reduce_any(changes != 0, 2, True)), tf.float32)
        return found @ self._readout() * (varies * maker.of_targets(unit) / spread)[:, :, None]

    def shares(self, histories: Histories) -> tf.Tensor:
        """Returns its `[cases, 1]` share of each forecast."""
        lengths = self.maker.of_targets(histories.lengths)[:, None]
        return tf.where(lengths >= _FEWEST_READINGS, self.share, 0.0)

    def tried(self, validation: TrainingData) -> tuple[Cases, np.ndarray]:
        """Returns as many of the cases as its time allows, in order, and its forecasts of them."""
        spec = self.maker.spec
        sample = validation.at_most(pretrained.most_windows(spec))
        function = tf.function(self._labelled, reduce_retracing=True)
        parts = list[tuple[Cases, tf.Tensor]]()
        for given, labels, _ in sample.batches(-(-sample.rows // _BATCHES)):
            began = time.perf_counter()
            parts.append(function(given, labels))
            if len(parts) == 2:  # The first batch also traced the graph.
                self._announce((time.perf_counter() - began) / len(labels), sample.rows)
            progress.working(f"Trainer, trying {self.model.pretrained}", len(parts), _BATCHES)
        order = sample.split_keys.repeat(len(spec.targets)).argsort(kind="stable")
        return tf.nest.map_structure(lambda *own: np.concatenate(own)[order], *parts)

    def weighed(self, other: Forecaster, cases: Cases, own: np.ndarray) -> "PretrainedMember":
        """Takes the results of `tried`, and returns itself with the share that it has earned."""
        forecasts = [cases.through(other.predict), own]
        return replace(self, share=float(selection.blended(forecasts, cases, self.model.loss)[1]))

    def in_words(self, other: Forecaster, sampled: tuple[Cases, np.ndarray] | None) -> str:
        """Says what became of it, given the results of `tried` if there are any."""
        name = self.model.pretrained
        fate = f"makes {self.share:.0%} of the forecast" if self.share else "is dropped"
        if not sampled:
            return f"there are too few windows to judge {name} on in training, so it {fate}"
        cases, own = sampled
        losses = [
            cases.losses(f, self.model.loss).mean() for f in (own, cases.through(other.predict))
        ]
        return (
            f"{name} {fate}; on a sample of the validation windows, its {self.model.loss} in each "
            f"series' spread was {losses[0]:.4g}, and that of the forecaster {losses[1]:.4g}"
        )

    def _labelled(self, given: Tensors, labels: tf.Tensor) -> tuple[Cases, tf.Tensor]:
        histories = self.maker.histories(given)
        *fields, _ = self.maker.with_actual(given, labels, False)
        found = self(given, histories, self.maker.measured(given, histories))
        return Cases(*fields), found[:, :, 0]

    def _announce(self, seconds: float, windows: int) -> None:
        whole = seconds * (windows + pretrained.most_windows(self.maker.spec))
        progress.finished(
            f"{self.model.pretrained} takes {seconds:.2g} s a window, so trying it on {windows:,} "
            f"windows and then evaluating it will take up to about {whole:.0f} s"
        )

    def _readout(self) -> np.ndarray:
        """Returns the weights that turn its quantiles into the forecast and the wanted ones."""
        shares = self.network.shares
        wanted = [0.5, *self.model.quantiles]
        weights = np.array([np.interp(wanted, shares, own) for own in np.eye(len(shares))], "f")
        if self.model.loss == "mse":  # Each quantile stands for the shares that lie nearest to it.
            weights[:, 0] = np.diff(np.r_[0, (shares[1:] + shares[:-1]) / 2, 1])
        return weights
