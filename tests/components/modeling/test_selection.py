"""The blend and its parts, on cases that are made by hand."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor

from densepack.modeling.forecasting import calendars, selection
from densepack.modeling.forecasting.base import Forecaster
from densepack.modeling.forecasting.forecasters import naive, smoothing, trees
from densepack.modeling.forecasting.intervals import Intervals
from densepack.settings.model import Model
from support.cases import PROBLEM, cases_of


@dataclass(frozen=True)
class First(Forecaster):
    name, place = "first", 0

    def predict(self, cases):
        return cases.features[:, self.place, None]


class Second(First):
    name, place = "second", 1


def chosen(features, actual, *kinds):
    cases, origins = cases_of(features, actual), np.arange(800.0)
    training, validation = cases.only(slice(800)), cases.only(slice(800, None))
    found = [kind(PROBLEM) for kind in (naive.Naive, *kinds)]
    trials = [selection.Trial(one, validation.through(one.predict)) for one in found]
    return selection.choose(trials, training, origins, validation)


def test_forecasters_with_errors_of_their_own_are_averaged_and_a_poor_one_is_left_out():
    actual, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    even = chosen(actual[:, None] + 0.3 * np.transpose(noise), actual, First, Second)
    assert even.shares == pytest.approx((0.5, 0.5), abs=0.05)
    uneven = chosen(actual[:, None] + [0.1, 2] * np.transpose(noise), actual, First, Second)
    assert uneven.name == "first"


@pytest.mark.parametrize(("helps_until", "name"), [(800, "first"), (0, "last reading")])
def test_one_bad_period_does_not_bring_back_the_last_reading(helps_until, name):
    actual, noise = np.random.default_rng(0).normal(size=(2, 1000))
    forecasts = np.where(np.arange(1000) < helps_until, actual, 0) + 0.3 * noise
    assert chosen(np.stack([forecasts] * 2, axis=1), actual, First).name == name


def test_a_forecaster_that_is_as_likely_better_as_worse_is_averaged_with_the_baseline():
    """It halves the error in every other block of 20 cases, and adds as much in the others."""
    forecasts = np.where(np.arange(1000) // 20 % 2, 1 - np.sqrt(0.5), 1 - np.sqrt(1.5))
    blend = chosen(np.stack([forecasts] * 2, axis=1), np.ones(1000), First)
    assert [part.name for part in blend.parts] == ["first", "last reading"]
    assert blend.shares == pytest.approx((0.5, 0.5), abs=0.01)


class Classical(Second):
    learns = False


@pytest.mark.parametrize(
    ("windows", "parts"), [(2, ["second"]), (6, ["first", "second"]), (200, ["first"])]
)
def test_a_learner_takes_over_from_a_classical_model_only_as_the_evidence_grows(windows, parts):
    """It has a tenth less error. The odds on it start at 1 to 4, and grow by 1 / 0.9 a window."""
    cases = cases_of(np.tile([0.55, 0.5], (windows, 1)), np.ones(windows))
    trials = [
        selection.Trial(k(PROBLEM), cases.through(k(PROBLEM).predict)) for k in (First, Classical)
    ]
    found = selection._weighed(trials[0], trials, cases).forecaster
    assert [part.name for part in getattr(found, "parts", [found])] == parts
    if parts[1:]:
        assert found.shares[0] == pytest.approx(1 / (1 + 4 * 0.9**6))


@pytest.mark.parametrize(("origins", "share"), [(2, 0), (6, 1 / (1 + 4 * 0.9**6)), (200, 1)])
def test_totals_follow_a_learner_only_as_far_as_one_series_would(origins, share):
    """There are 100 parts and 100 totals at each origin, and the learner has a tenth less error."""
    cases = cases_of(np.tile([0.55, 0.5], (200 * origins, 1)), np.ones(200 * origins))
    cases = cases._replace(is_total=np.arange(200 * origins) % 2 == 1)
    trials = [
        selection.Trial(k(PROBLEM), cases.through(k(PROBLEM).predict)) for k in (First, Classical)
    ]
    found = selection.with_totals(trials[0].forecaster, trials, cases, origins)
    part, total = cases.through(found.predict)[:2, 0]
    assert (part, total) == pytest.approx((0.55, 0.5 + 0.05 * share))


def test_a_refit_keeps_the_totals_own_blend():
    cases = cases_of(np.zeros((2, 2)), np.ones(2))
    parts = naive.Naive(PROBLEM), smoothing.Smoothing(PROBLEM)
    chosen = selection.Blend(PROBLEM, parts, (0.75, 0.25), (0.0, 1.0))
    assert selection.restored(selection.recorded(chosen, []), PROBLEM, cases).name == (
        "a blend of last reading (75%) and exponential smoothing (25%); "
        "for totals, exponential smoothing"
    )


def test_a_part_of_the_calendar_is_shown_if_validation_gains_and_not_if_only_training_does():
    rng = np.random.default_rng(0)
    features = np.c_[np.zeros((2000, 3)), rng.integers(2, size=(2000, 2))]
    actual = features[:, 3] + features[:, 4] * (np.arange(2000) < 1500) + rng.normal(0, 0.2, 2000)
    parts = {"lasting": np.array([3]), "passing": np.array([4]), "constant": np.array([2])}
    problem = replace(PROBLEM, sides=np.array([3, 4]), calendar=parts)
    cases = cases_of(features, actual)
    training, validation = cases.only(slice(1500)), cases.only(slice(1500, None))
    assert calendars.unhelpful(problem, training, validation, 1500) == ["passing", "constant"]


@pytest.mark.parametrize(
    ("steps_a_day", "weeks", "hidden"),
    [
        (24, 5, ["the weekend", "the weekday"]),
        (24, 7, ["the weekday"]),
        (1 / 30, 500, ["the weekend", "the weekday"]),
    ],
)
def test_after_enough_weeks_of_days_only_harm_hides_a_part_of_the_week(steps_a_day, weeks, hidden):
    """The weekend has no effect, and the weekday's ends with the training period."""
    rng = np.random.default_rng(1)  # By chance, one seed in six gains a standard error.
    weekend, weekday = rng.choice([-1, 1], size=(2, 2000))
    features = np.c_[np.zeros((2000, 3)), weekend, weekday]
    cases = cases_of(features, weekday * (np.arange(2000) < 1500) + rng.normal(0, 0.2, 2000))
    parts = {"the weekend": np.array([3]), "the weekday": np.array([4])}
    problem = replace(PROBLEM, sides=np.array([3, 4]), calendar=parts, steps_a_day=steps_a_day)
    training, validation = cases.only(slice(1500)), cases.only(slice(1500, None))
    assert calendars.unhelpful(problem, training, validation, weeks * 7 * steps_a_day) == hidden


def test_the_intervals_of_random_walks_hold_after_they_leave_their_training_range():
    walks = np.random.default_rng(7).normal(size=(100, 450)).cumsum(axis=1)
    walks = (walks - walks[:, :300].mean(1, keepdims=True)) / walks[:, :300].std(1, keepdims=True)
    windows = np.lib.stride_tricks.sliding_window_view(walks, 16, axis=1).swapaxes(0, 1)

    def cases(first, end):
        own = windows[first:end].reshape(-1, 16)
        changes, level = own - own[:, 3:4], own[:, 3:4]
        found = cases_of(np.hstack([changes[:, :4], level]), changes[:, 4:])
        return found._replace(series=np.resize(np.arange(1, 101, dtype=np.int32), len(own)))

    problem = replace(
        PROBLEM, model=Model(loss="mae", quantiles=[0.1, 0.9]), horizon=12, lags=4, series=100
    )
    intervals = Intervals.calibrated(naive.Naive(problem), cases(0, 215), cases(230, 285))
    low, high = np.moveaxis((later := cases(300, None)).through(intervals.offsets), 2, 0)
    assert 0.78 < ((low <= later.actual) & (later.actual <= high)).mean() < 0.82


def test_the_graph_walks_the_trees_as_scikit_learn_does(monkeypatch):
    grown, fit = [], HistGradientBoostingRegressor.fit
    monkeypatch.setattr(
        HistGradientBoostingRegressor, "fit", lambda *given: grown.append(fit(*given)) or grown[0]
    )
    features = np.random.default_rng(0).normal(size=(600, 9)).round(1)
    features[:, :4] /= 100  # So the history hardly changes the unit that the trees work in.
    problem = replace(PROBLEM, horizon=2, lags=4, known=np.array([[5, 6, 7, 8]]))
    cases = cases_of(features, np.abs(features[:, 7:]))
    model = trees.Trees(problem).fit(cases)
    rows, (base, swing) = cases.through(model._rows), model._measure(cases)
    expected = grown[0].predict(rows.reshape(1200, -1)).reshape(600, 2) * swing + base
    assert_allclose(found := cases.through(model.predict), expected, atol=1e-4)
    assert np.abs(found - cases.actual).mean() < 0.2

    specs = tf.TensorSpec([None, 9])
    graph = tf.function(
        lambda x: model.predict(cases._replace(features=x)), input_signature=[specs]
    )
    flat = tf.lite.TFLiteConverter.from_concrete_functions([graph.get_concrete_function()], graph)
    assert flat.convert()  # It would raise at an op that is not built in.
