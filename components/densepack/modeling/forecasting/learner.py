"""Chooses a forecaster on the latest training rows, and then fits it on them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.artifacts.curves import Curves
from densepack.artifacts.layout import Layout
from densepack.core import clock, durations, files
from densepack.core.errors import InputError
from densepack.job.resolved import Job
from densepack.modeling import inputs
from densepack.modeling.dataset import TrainingData
from densepack.modeling.forecasting import candidates, descent, network
from densepack.modeling.forecasting.candidates import Candidate, Table
from densepack.modeling.learners import Learner
from densepack.packing import calendar
from densepack.tasks import losses as task_losses
from densepack.tasks.forecast import LAST, Forecast

_MOST_CELLS = 1 << 26  # Of the features and targets that are held in memory.
_LATEST = 0.2  # The share of the training windows on which the candidates are compared.
_FEWEST_WINDOWS = 10
_CHUNK_CELLS = 1 << 21


class ForecastLearner(Learner):
    """`auto` chooses among all the candidates, and `linear` and `mlp` among those of their kind."""

    task: Forecast

    def __init__(
        self, job: Job, layout: Layout, data: TrainingData, start: list[np.ndarray] | None
    ) -> None:
        super().__init__(job, layout, data, start)
        if not layout.raw:
            raise InputError("the built-in forecaster needs the readings to be packed unchanged")
        keys = network.key_slots(job, layout)
        batches = data.batches(1 << 12).map(lambda given, *_: network.series_codes(given, keys))
        known = [weights for weights in start or () if weights.dtype == np.int64]
        series = known[0] if known else np.unique(np.concatenate([np.unique(c) for c in batches]))
        self._forecaster = network.Forecaster(job, layout, self.task, series)
        given = inputs.keras_inputs(layout)
        self.network = keras.Model(given, self._forecaster(given))
        self.loss = self.task.loss(self.model)
        self._view = tf.function(self._forecaster.view, reduce_retracing=True)

    def fit(self, data: TrainingData, log_dir: str) -> Curves:
        forecaster, values = self._forecaster, len(self.task.channels)
        width = forecaster.linear.shape[0] + forecaster.horizon * (1 + len(forecaster.seasons))
        data = data.at_most(max(100, _MOST_CELLS // (width * values)))
        step = durations.seconds(self.task.label.every or "1d") * clock.SECOND
        times = np.arange(data.rows) * step if data.times is None else data.times
        latest = times >= np.quantile(times, 1 - _LATEST)
        early = times + forecaster.horizon * step <= times[latest].min()
        enough = min(early.sum(), latest.sum()) >= _FEWEST_WINDOWS
        if not enough:
            early = latest = np.ones(data.rows, bool)

        untrained = forecaster.network.get_weights()
        self._adapt(data.only(early), np.ptp(times))
        tables = self._table(data.only(early)), self._table(data.only(latest))
        losses, run = self._compare(*tables, fitted=enough or self.model.architecture != "auto")
        chosen = candidates.choose(losses) if enough else next(iter(losses))
        self._set(chosen, tables[0])
        if forecaster.quantiles:
            self._fit_band(*tables)
        del tables

        self._adapt(data, np.ptp(times))
        self._set(chosen, table := self._table(data))
        if chosen.network and run.best_step:
            forecaster.network.set_weights(untrained)
            self._descend(table, None, round(run.best_step / (1 - _LATEST)))
        return self._curves(chosen, losses, run, log_dir)

    def _adapt(self, data: TrainingData, span: float) -> None:
        """Measures each series, and hides the parts of the calendar that came round too seldom."""
        if self.warm:
            return
        forecaster = self._forecaster
        count, total, squares = np.zeros((3, *forecaster.center.shape))
        origin = None
        for given, _, _ in data.batches(max(1, _CHUNK_CELLS // len(self.task.layout.pack.names))):
            history, slots = forecaster.history(given).numpy(), forecaster.slots(given).numpy()
            origin = history[0, :, -1].astype(np.float64) if origin is None else origin
            mean = history.mean(axis=2, dtype=np.float64) - origin
            for sums, part in (count, 1), (total, mean), (squares, history.var(axis=2) + mean**2):
                np.add.at(sums, slots, part)
        mean = total / count.clip(1)
        spread = np.sqrt((squares / count.clip(1) - mean**2).clip(0))
        mean, seen = mean + origin, count[:, 0] > 0
        spread[spread <= 1e-6 * np.abs(mean)] = 0
        usual = np.array([np.median(s[s > 0]) if s.any() else 1 for s in spread.T])
        forecaster.center.assign(np.float32(np.where(seen[:, None], mean, mean[seen].mean(axis=0))))
        forecaster.spread.assign(np.float32(np.where(spread > 0, spread, usual)))
        ratios = spread[seen] / np.maximum(np.abs(mean[seen]), 1e-30)
        forecaster.variation.assign(np.float32(np.median(ratios, axis=0).clip(0, 1)))
        if forecaster.calendar_at is not None:
            gain, days = np.ones(calendar.WIDTH, np.float32), span / clock.DAY
            gain[calendar.WEEKDAYS], gain[calendar.YEAR] = days >= 21, days >= 3 * 365
            at = forecaster.calendar_at
            forecaster.side_gain[at : at + calendar.WIDTH].assign(gain)

    def _table(self, data: TrainingData) -> Table:
        values, horizon, done = len(self.task.channels), self._forecaster.horizon, 0
        order = np.arange(data.rows) if data.times is None else data.times
        places = order.argsort(kind="stable").argsort()[:, None] * values + np.arange(values)
        size = max(1, _CHUNK_CELLS // (self._forecaster.linear.shape[0] * values))
        table: list[np.ndarray] = []
        for given, labels, _ in data.batches(size):
            view = self._view(given)
            targets = (tf.reshape(labels, [-1, horizon]) - view.last) / view.scale
            parts = [part.numpy() for part in (*view[:4], targets)]
            table = table or [np.empty((places.size, *p.shape[1:]), p.dtype) for p in parts]
            for whole, part in zip(table, parts, strict=True):
                whole[places[done : done + len(labels)].ravel()] = part
            done += len(labels)
        return Table(*table)

    def _compare(
        self, early: Table, late: Table, fitted: bool
    ) -> tuple[dict[Candidate, np.ndarray], descent.Run]:
        """Fits each candidate on the early rows, and returns its losses on the late ones."""
        forecaster, loss, kind = self._forecaster, self.model.loss, self.model.architecture
        forecasts, run = dict[Candidate, np.ndarray](), descent.Run()
        if kind == "auto":
            forecasts[Candidate(LAST)] = np.zeros_like(late.targets)
            for number, season in enumerate(forecaster.seasons):
                forecasts[Candidate(f"a {season} earlier", number)] = late.seasonal[:, :, number]

        def add_linear(candidate: Candidate) -> np.ndarray:
            found = candidate.linear_map(early, forecaster.linear.shape, forecaster.lags, loss)
            forecasts[candidate] = candidates.apply(found, late)
            return found

        def losses() -> dict[Candidate, np.ndarray]:
            return {c: candidates.row_losses(f, late.targets, loss) for c, f in forecasts.items()}

        if fitted and kind != "mlp":
            penalty = candidates.best_penalty([(early, late)], slice(forecaster.lags), loss)
            add_linear(Candidate("linear", penalty=penalty))
            penalty = candidates.best_penalty([(early, late)], slice(None), loss)
            shared = add_linear(Candidate("linear with context", penalty=penalty, context=True))
            if len(groups := np.intersect1d(early.group, late.group)) > 1:
                left = [
                    t._replace(targets=t.targets - t.features @ shared[:, 0]) for t in (early, late)
                ]
                pairs = [
                    (left[0].rows(early.group == g), left[1].rows(late.group == g)) for g in groups
                ]
                own = candidates.best_penalty(pairs, slice(None), loss)
                del pairs, left
                add_linear(Candidate("linear for each series", None, penalty, True, own))
        if fitted and kind != "linear":
            linear = {c: found for c, found in losses().items() if c.penalty}
            run = self._descend(early, late, None)
            by_network = self._in_chunks(forecaster.network, late)
            if linear:
                best = candidates.choose(linear)
                both = replace(best, name=f"the mean of a network and {best.name}", network=True)
                forecasts[both] = (forecasts[best] + by_network) / 2
            forecasts[Candidate("a network", network=True)] = by_network
        return losses(), run

    def _set(self, chosen: Candidate, table: Table) -> None:
        forecaster = self._forecaster
        found = chosen.linear_map(table, forecaster.linear.shape, forecaster.lags, self.model.loss)
        forecaster.linear.assign(found)
        forecaster.mix.assign(chosen.mix(len(forecaster.seasons)))

    def _descend(self, table: Table, aside: Table | None, steps: int | None) -> descent.Run:
        def objective(rows: Sequence[tf.Tensor], training: bool) -> tf.Tensor:
            features, slot, targets = rows
            return tf.reduce_mean(loss(targets, layer(features, slot, training=training)))

        layer, loss = self._forecaster.network, getattr(task_losses, self.model.loss)
        rows = [t and (t.features, t.slot, t.targets) for t in (table, aside)]
        return descent.train(layer, objective, rows[0], self.model, rows[1], steps)  # type: ignore[arg-type]

    def _fit_band(self, early: Table, late: Table) -> None:
        """Learns the quantiles of the forecast's errors, and sets their width on the late rows."""
        forecaster, shares = self._forecaster, np.array(self._forecaster.quantiles, np.float32)

        def errors(table: Table) -> np.ndarray:
            def change(*parts: tf.Tensor) -> tf.Tensor:
                return forecaster.change(network.View._make([*parts, None, None]))

            return table.targets - self._in_chunks(change, table, parts=4)

        def pinball(rows: Sequence[tf.Tensor], training: bool) -> tf.Tensor:
            above = rows[2][:, :, None] - forecaster.offsets(rows[0], rows[1], training)
            above = tf.where(tf.math.is_nan(above), 0.0, above)
            return tf.reduce_mean(tf.maximum(shares * above, (shares - 1) * above))

        rows = [(table.features, table.slot, errors(table)) for table in (early, late)]
        some = rows[0][2][:: -(-len(early.targets) // 50_000)]
        forecaster.band_base.assign(
            np.float32(np.nan_to_num(np.nanquantile(some, shares, axis=0).T))
        )
        model = self.model.changed(epochs=None, learning_rate=None, batch_size=None)
        descent.train(forecaster.band, pinball, rows[0], model, rows[1], steps=3000)

        chosen = slice(None, None, -(-late.targets.size // (1 << 21)))
        offsets, actual = self._in_chunks(forecaster.offsets, late.rows(chosen)), rows[1][2][chosen]
        offsets, actual = offsets[~np.isnan(actual)], actual[~np.isnan(actual)][:, None]

        def miss(gain: float) -> float:
            # A reading that equals a quantile, as a count often does, may be on either side of it.
            below, up_to = (
                (actual < offsets * gain).mean(axis=0),
                (actual <= offsets * gain).mean(0),
            )
            excess = shares.clip(below, up_to) - shares
            return abs(excess @ np.sign(shares - 0.5)) + 1e-6 * abs(np.log(gain))

        forecaster.band_gain.assign(min(np.geomspace(0.25, 4, 57), key=miss))

    def _in_chunks(
        self, function: Callable[..., tf.Tensor], table: Table, parts: int = 2
    ) -> np.ndarray:
        size = max(
            1,
            _CHUNK_CELLS
            // (table.features.shape[1] + self._forecaster.linear[0].shape.num_elements()),
        )
        starts = range(0, len(table.targets), size)
        return np.concatenate(
            [function(*map(tf.constant, table.rows(slice(s, s + size))[:parts])) for s in starts]
        )

    def _curves(
        self, chosen: Candidate, losses: dict[Candidate, np.ndarray], run: descent.Run, log_dir: str
    ) -> Curves:
        with tf.summary.create_file_writer(files.join(log_dir, "network")).as_default():
            for step, loss in zip(run.steps, run.losses, strict=True):
                tf.summary.scalar("loss_on_the_latest_training_rows", loss, step)
        scores = ", ".join(f"{c.name} {found.mean():.4g}" for c, found in losses.items())
        return Curves(
            x_label="step",
            y_label=f"{self.model.loss}, in each series' spread",
            x=list(run.steps),
            lines={"the network, on the latest training rows": run.losses} if run.steps else {},
            notes=[
                f"the forecaster is {chosen.name}; on the latest training rows, the "
                f"{self.model.loss} in each series' spread was: {scores}"
            ],
        )
