import functools

import numpy as np
import pytest
from sklearn import metrics as sk

from densepack import PackSpec, tasks
from densepack.artifacts.examples import Rows
from densepack.artifacts.layout import Label, Layout, columns_of
from densepack.core.moments import Moments
from densepack.tasks.base import added
from densepack.watching import by_series
from densepack.watching.scored import Scored

NAN = np.nan


def task_of(label, width=16):
    spec = PackSpec(columns=f"1..{width}")
    return tasks.named(label.task)(Layout(shape=(width,), pack=spec, columns=[], label=label))


def measured(label, truth, outputs):
    task = task_of(label)
    key = "probabilities" if task.has_classes else "prediction"
    batches = (
        task.sums(truth[i : i + 7], {key: outputs[i : i + 7]}) for i in range(0, len(truth), 7)
    )
    with np.errstate(invalid="ignore"):
        metrics, tables = task.finish(functools.reduce(added, batches))
    return metrics, next(iter(tables.values()), None)


def numeric_label(task, truth):
    return Label(task=task, names=("a", "b"), targets=columns_of(("a", "b"), Moments.of(truth)))


@pytest.mark.parametrize("classes", ["ab", "abcd"])
def test_class_metrics_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(len(classes)), 300)
    truth = np.array([rng.choice(list(classes), p=row) for row in chances], object)
    baselines = np.array(list(classes))[chances.argmax(axis=1)]
    label = Label(task="classification", names=("y",), classes=dict.fromkeys(classes, 1))
    found, table = measured(label, truth, chances)
    scores = chances[:, 1] if len(classes) == 2 else chances
    assert found == {
        "accuracy": pytest.approx(sk.accuracy_score(truth, baselines)),
        "balanced_accuracy": pytest.approx(sk.balanced_accuracy_score(truth, baselines)),
        "auc": pytest.approx(sk.roc_auc_score(truth, scores, multi_class="ovr"), abs=1e-4),
        "log_loss": pytest.approx(sk.log_loss(truth, chances)),
    }
    assert (table == sk.confusion_matrix(truth, baselines)).all()


def test_a_class_that_the_model_lacks_counts_as_wrong():
    label = Label(task="classification", names=("y",), classes={"a": 3, "b": 1})
    found, table = measured(label, np.array(["a", "z"], object), np.array([[0.75, 0.25]] * 2))
    assert found["accuracy"] == 0.5 and table.tolist() == [[1, 0], [0, 0], [1, 0]]


def test_regression_metrics_leave_gaps_out():
    rng = np.random.default_rng(0)
    truth = rng.normal(1e6, 5, (100, 2))
    guess = truth + rng.normal(size=truth.shape)
    truth[:10, 0] = NAN
    seen = ~np.isnan(truth)
    r2 = np.mean([sk.r2_score(truth[10:, 0], guess[10:, 0]), sk.r2_score(truth[:, 1], guess[:, 1])])
    assert measured(numeric_label("regression", truth), truth, guess)[0] == pytest.approx(
        {
            "mae": sk.mean_absolute_error(truth[seen], guess[seen]),
            "rmse": sk.mean_squared_error(truth[seen], guess[seen]) ** 0.5,
            "r2": r2,
        }
    )


def test_misses_and_false_alarms_score_no_overlap():
    truth = np.array([[0, 10], [0, 10], [NAN, NAN], [NAN, NAN]])
    found = np.array([[5, 15, 0.9], [0, 10, 0.1], [0, 10, 0.9], [0, 10, 0.1]])
    scores, _ = measured(numeric_label("interval", truth), truth, found)
    assert scores == pytest.approx({"mean_iou": (1 / 3 + 0 + 0) / 3, "accuracy": 0.5})


def test_a_forecasts_baselines_errors_and_coverage_match_hand_arithmetic():
    targets = columns_of(("v",), Moments.of(np.array([[0.0], [10]])))
    label = Label(
        task="forecast", names=("v",), targets=targets, horizon=2, every="1h", quantiles=(0.1, 0.9)
    )
    task = task_of(label, width=3)
    columns = {
        "v_next": np.array([[4, 6], [NAN, 9]]),
        "densepack_day_v": np.array([[4, NAN], [1, 8]]),
    }
    rows = Rows(np.array([[1, 2, 3], [5, 7, NAN]]), columns)
    truth, baselines = task.truth(rows), task.naive(rows)
    assert {name: g["prediction"][:, :, 0].tolist() for name, g in baselines.items()} == {
        "last reading": [[3, 3], [7, 7]],
        "a day earlier": [[4, 3], [1, 8]],
    }
    quantiles = np.array([[[3, 5], [7, 8]], [[0, 1], [9, 9]]])
    outputs = {"prediction": np.array([[4, 7], [0, 7]]), "quantiles": quantiles}
    metrics, tables = task.finish(task.sums(truth, outputs))
    assert metrics == pytest.approx(
        {"mae": 1, "mse": 5 / 3, "rmse": (5 / 3) ** 0.5, "coverage": 2 / 3}
        | {"bias": (0 + 1 - 2) / 19, "wape": 3 / 19}
    )
    assert tables["error_by_step"].tolist() == [[0, 1.5]]
    changes = task.usual_changes(rows)
    assert changes.tolist() == [[1], [2]]
    own, naive = (
        task.sums_by_series(np.arange(2), changes, truth, found)
        for found in (outputs, baselines["last reading"])
    )
    # The two series' errors are 1 and 2, and the last reading's are 4 and 2.
    assert task.against(own, [naive]) == {"skill": 0.5, "series_skill": (0.75 + 0) / 2} | {
        "mase": (0.5 / 1 + 2 / 2) / 2
    }


def test_the_metrics_of_all_the_series_at_once_are_those_of_each_alone():
    """The series d has no rows, and c none with a history to compare by."""
    rng, names = np.random.default_rng(0), ("u", "v")
    targets = columns_of(names, Moments.of(np.array([[0.0, 0], [10, 10]])))
    label = Label(task="forecast", names=names, targets=targets, horizon=3, quantiles=(0.1, 0.9))
    truth, own, naive = rng.normal(5, size=(3, 60, 3, 2))
    truth[rng.random(truth.shape) < 0.2] = NAN
    series = rng.integers(3, size=60)
    columns = {("", "prediction"): own, ("", "quantiles"): own[..., None] + [-1, 1]}
    columns |= {("last reading", "prediction"): naive, "changes": rng.random((60, 2))}
    columns |= {"series": series, "outlier": rng.random(60) < 0.2}
    columns["comparable"] = (series < 2) & (rng.random(60) < 0.8)
    scored = Scored(task_of(label), "windows", list("abcd"), rows=Rows(truth, columns))
    found, alone = by_series.metrics(scored), scored.by("series")
    assert list(found) == list("abc") and len(found["a"]) == 10
    for name, metrics in found.items():
        assert {m: v for m, v in metrics.items() if v is not None} == pytest.approx(alone[name])


def test_mase_is_scaled_by_the_change_over_a_season_if_the_history_holds_one():
    targets = columns_of(("v",), Moments.of(np.array([[0.0], [10]])))
    label = Label(task="forecast", names=("v",), targets=targets, horizon=1, every="3mo")
    rows = Rows(np.array([[1, 50, 9, 70, 3, 54, NAN]]), {"v_next": np.array([[0.0]])})
    assert task_of(label, width=7).usual_changes(rows).tolist() == [[(2 + 4) / 2]]


def test_skill_follows_its_formula_after_a_spike_and_the_largest_series_does_not_decide():
    targets = columns_of(("v",), Moments.of(np.array([[0.0], [4294967295]])))
    task = task_of(Label(task="forecast", names=("v",), targets=targets, horizon=1, every="1h"))
    truth = np.array([5e6, *[50.0] * 6])[:, None, None]

    def erring(*errors):
        return task.sums_by_series(
            np.arange(7), np.zeros((7, 1)), truth, {"prediction": truth[:, 0] + np.c_[list(errors)]}
        )

    naive = [erring(1000, 4, 4, 4, 4, 4, 4), erring(*[9000] * 7)]
    assert task.against(erring(4000, *[16] * 6), naive) == pytest.approx(
        {"skill": -3, "series_skill": -3, "mase": NAN}, nan_ok=True
    )
    assert task.against(erring(1100, 5, 2, 2, 2, 2, 2), naive) == pytest.approx(
        {"skill": 1 - 1115 / 1024, "series_skill": 0.5, "mase": NAN}, nan_ok=True
    )
