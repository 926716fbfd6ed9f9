import functools

import numpy as np
import pytest
from sklearn import metrics as sk

from densepack.judging import metrics
from densepack.layout import Label, columns_of
from densepack.moments import Moments

NAN = np.nan


def measured(label, truth, outputs):
    batches = (
        metrics.sums(label, truth[i : i + 7], outputs[i : i + 7]) for i in range(0, len(truth), 7)
    )
    return metrics.finish(label, functools.reduce(metrics.add, batches))


def numeric_label(task, truth):
    return Label(task=task, names=("a", "b"), targets=columns_of(("a", "b"), Moments.of(truth)))


@pytest.mark.parametrize("classes", ["ab", "abcd"])
def test_class_metrics_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(len(classes)), 300)
    truth = np.array([rng.choice(list(classes), p=row) for row in chances], object)
    guesses = np.array(list(classes))[chances.argmax(axis=1)]
    label = Label(task="classification", names=("y",), classes=dict.fromkeys(classes, 1))
    found, table = measured(label, truth, chances)
    scores = chances[:, 1] if len(classes) == 2 else chances
    assert found == {
        "accuracy": pytest.approx(sk.accuracy_score(truth, guesses)),
        "balanced_accuracy": pytest.approx(sk.balanced_accuracy_score(truth, guesses)),
        "auc": pytest.approx(sk.roc_auc_score(truth, scores, multi_class="ovr"), abs=1e-4),
        "log_loss": pytest.approx(sk.log_loss(truth, chances)),
    }
    assert (table == sk.confusion_matrix(truth, guesses)).all()


def test_a_class_that_the_model_lacks_counts_as_wrong():
    label = Label(task="classification", names=("y",), classes={"a": 3, "b": 1})
    found, table = measured(label, np.array(["a", "z"], object), metrics.trivial(label, 2))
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
