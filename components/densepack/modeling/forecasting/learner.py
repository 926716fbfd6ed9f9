"""Chooses a forecaster on the latest training windows, and then fits it on them all."""

from dataclasses import replace

import numpy as np

from densepack.artifacts.choice import Choice
from densepack.artifacts.curves import Curves
from densepack.artifacts.layout import Layout
from densepack.core import progress
from densepack.core.errors import InputError
from densepack.job.resolved import Job
from densepack.modeling.dataset import TrainingData
from densepack.modeling.fitted import Fitted
from densepack.modeling.forecasting import calendars, perceptron, selection
from densepack.modeling.forecasting.base import Cases, Forecaster, Problem
from densepack.modeling.forecasting.cases import CaseMaker
from densepack.modeling.forecasting.graph import ForecastGraph
from densepack.modeling.forecasting.intervals import Intervals
from densepack.modeling.forecasting.newcomers import Newcomers, whole_length
from densepack.modeling.forecasting.series_codes import key_slots, recoded
from densepack.modeling.pretrained.member import PretrainedMember
from densepack.modeling.warm_start import WarmStart, first_unlearned_period

VALIDATION = 0.2
_FEWEST_WINDOWS = 10
_LEAST_PART = 4  # A window with less than one such part of its history is too padded to learn from.


def fit(
    job: Job,
    layout: Layout,
    data: TrainingData,
    start: WarmStart | None,
    log_dir: str,
    choice: Choice | None = None,
) -> Fitted:
    """Chooses nothing if a `choice` is given.

    With too few windows to compare on, it chooses among the forecasters that need no training.
    """
    spec, model = job.window, job.model
    assert spec
    if not layout.raw:
        raise InputError("the built-in forecaster needs the readings to be packed unchanged")
    data = _with_history(data, spec.min_history // _LEAST_PART)
    was_short = not _codes(start).size if start else None
    maker = CaseMaker(spec, layout, data, choice.is_short if choice else was_short)
    earlier, held_out = data.divided(VALIDATION)
    enough = held_out is not None and min(earlier.rows, held_out.rows) >= _FEWEST_WINDOWS
    if not (held_out and enough):
        earlier = held_out = data
    first_held_out = held_out.split_keys.min()
    cases, origins = maker.cases(data, hide_before=first_held_out)
    problem = maker.problem(model, log_dir)
    early = origins.searchsorted(earlier.split_keys.max(), "right")
    parts = slice(early), slice(origins.searchsorted(first_held_out), None)
    hidden = choice.hidden if choice else list(problem.calendar)
    if enough and not choice:
        span = float(np.ptp(earlier.split_keys))
        hidden = calendars.unhelpful(problem, cases.only(parts[0]), cases.only(parts[1]), span)
    maker.hide(hidden)
    cases = calendars.without(hidden, problem, cases)
    training, validation = map(cases.only, parts)
    # The choice is for whole histories. `Newcomers` then finds out how it does on the others.
    if (whole := _with_history(held_out, whole_length(spec.min_history))).rows < held_out.rows:
        validation = maker.cases(whole.at_most(len(validation.actual) // len(spec.targets)))[0]
    if start and (weights := _continued(start, layout, maker, problem)):
        # A network that has learned the validation windows would win on them, and narrow the
        # intervals. So the comparison then begins afresh, and only the last fit continues.
        is_fair = first_unlearned_period(start.record) <= first_held_out + 1
        problem = replace(problem, compared_start=weights if is_fair else None, final_start=weights)

    # It is tried first, so that the user hears early how long it takes.
    member = (
        PretrainedMember.loaded(maker, model)
        if model.pretrained and (not choice or choice.pretrained)
        else None
    )
    sampled = member.tried(whole) if member and enough and not choice else None
    kinds = selection.kinds(problem)
    tried = [kind for kind in kinds if enough or not kind.learns]
    trials = list[selection.Trial]()
    if choice:
        chosen = selection.restored(choice, problem, training)
    elif tried:
        trials = selection.trials(tried, problem, training, validation)
        chosen = selection.choose(trials, training, origins[:early], validation)
        if job.has_totals:
            validated = len(np.unique(whole.split_keys))
            chosen = selection.with_totals(chosen, trials, validation, validated)
    else:
        chosen = next(kinds[0].candidates(problem, cases, cases))
    if member and sampled:
        member = member.weighed(chosen, *sampled)
    elif member and choice:
        member = replace(member, share=choice.pretrained)
    curves = _curves(chosen, trials, validation, bool(enough))
    if shown := [part for part in problem.calendar if part not in hidden]:
        curves.notes[0] += f"; of the calendar, it uses {' and '.join(shown)}"
    if member:
        curves.notes.append(member.in_words(chosen, sampled))
    member = member if member and member.share else None
    intervals = Intervals.calibrated(chosen, training, validation) if model.quantiles else None
    newcomers = Newcomers.calibrated(
        maker, chosen, _with_history(data, whole_length(spec.min_history))
    )
    progress.working(f"Trainer, fitting {chosen.name} on all the windows")
    final = chosen.fit(cases)

    def loss(rows: TrainingData) -> float:
        others = maker.cases(rows)[0]
        return float(others.losses(others.through(final.predict), model.loss).mean())

    codes = maker.scales.codes[: 0 if problem.is_short else None]
    return Fitted(
        predict=ForecastGraph(maker, final, newcomers, intervals, member),
        loss=loss,
        curves=curves,
        weights=[*final.weights, codes],
        variables=member.network.variables if member else [],
        choice=selection.recorded(chosen, hidden, member.share if member else 0),
        pretrained=member.record if member else None,
    )


def _with_history(data: TrainingData, periods: int) -> TrainingData:
    """Leaves out the windows that are more padded, unless too few would be left."""
    kept = data.with_history(periods)
    return kept if kept.rows >= _FEWEST_WINDOWS else data


def _codes(start: WarmStart) -> np.ndarray:
    """Returns the series that a model tells apart, which is none if they were short."""
    return next(
        (array for array in start.weights if array.dtype == np.int64), np.zeros(1, np.int64)
    )


def _continued(
    start: WarmStart, layout: Layout, maker: CaseMaker, problem: Problem
) -> list[np.ndarray]:
    """Returns a model's network, if it has one. A new series gets the shared embedding."""
    fresh = perceptron.initial(
        problem.series, maker.width, problem.model.hidden, problem.horizon, 0
    )
    codes = _codes(start)
    if codes is start.weights[0] or problem.model.architecture == "linear":
        start.check(layout, [], [])
        return []
    embedding, *layers = start.weights[: len(fresh)]
    start.check(layout, layers, fresh[1:])
    codes = recoded(codes, key_slots(maker.spec, start.layout), maker.keys)
    rows = {code: row for row, code in enumerate(codes.tolist(), start=1)}
    return [embedding[[0, *(rows.get(code, 0) for code in maker.scales.codes.tolist())]], *layers]


def _curves(
    chosen: Forecaster, trials: list[selection.Trial], validation: Cases, enough: bool
) -> Curves:
    loss = chosen.problem.model.loss
    curve = next((forecaster.curve for forecaster, _ in trials if forecaster.curve), {})
    losses = {one.name: float(validation.losses(found, loss).mean()) for one, found in trials}
    note = [f"the forecaster is {chosen.name}"]
    if chosen.is_naive and not all(trial.forecaster.is_naive for trial in trials):
        note.append("it did better than the blend of the others, in the periods that were tried")
    if not enough:
        note.append("there are too few windows to learn from")
    return Curves(
        x_label="step",
        y_label=f"{loss}, in each series' spread",
        x=list(curve),
        lines={"the network, on the validation windows": list(curve.values())} if curve else {},
        candidates={name: own for name, own in losses.items() if np.isfinite(own)},
        notes=["; ".join(note)],
    )
