from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from densepack import InputError
from densepack.artifacts.examples import Rows
from densepack.job.resolved import Job
from densepack.modeling import dataset, trainer
from densepack.modeling.rocket import budget
from support import own_code
from support.tables import two_kinds
from support.training import arguments_for, scored, train

pytestmark = pytest.mark.pipeline

LABELS, VALUES = two_kinds(500, 24)
NEW_LABELS, NEW_VALUES = two_kinds(200, 24, seed=1)
NEW_VALUES = np.float32(NEW_VALUES)


def accuracy(model):
    return (scored(model, NEW_VALUES).argmax(axis=1) == NEW_LABELS).mean()


@pytest.mark.parametrize(
    ("architecture", "shape"),
    [("rocket", [24]), ("linear", [24]), ("mlp", [24]), ("conv", [24]), ("conv", [6, 4])],
)
def test_each_architecture_learns_and_agrees_with_its_tflite(tmp_path, architecture, shape):
    pack = {"shape": shape, "mask": True}
    model = train(tmp_path, VALUES, LABELS, pack, architecture=architecture, tflite=True)
    assert accuracy(model) > 0.88  # the best possible is 0.95
    model.verify_tflite(Rows(NEW_VALUES))


def test_two_epochs_see_each_row_twice(tmp_path):
    rows = 1000
    own_code.seen_labels.clear()
    values, loss = two_kinds(rows)[1], "support.own_code:recording"
    train(
        tmp_path, values, range(rows), task="regression", architecture="linear", epochs=2, loss=loss
    )
    in_training = own_code.seen_labels[6:]  # The loss is first tried on one row and on five.
    assert Counter(np.round(in_training)) == Counter([*range(rows), *range(rows)])


def test_a_seed_repeats_the_model(tmp_path):
    one, again, other = (
        scored(
            train(tmp_path / name, VALUES, LABELS, architecture="mlp", epochs=1, seed=seed),
            NEW_VALUES,
        )
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert_allclose(one, again, atol=1e-6)
    assert np.abs(one - other).max() > 0.01


@pytest.mark.parametrize("settings", [{}, {"architecture": "linear", "loss": "capped_mse"}])
def test_several_targets_with_gaps_come_out_in_their_own_units(tmp_path, settings):
    def targets(values):
        return np.nan_to_num(values[:, :2], nan=50) * [1000, -1000] + 1e6

    gappy = np.where(np.arange(500)[:, None] % 5 == [0, 1], np.nan, targets(VALUES))
    model = train(tmp_path, VALUES, gappy, task="regression", **settings)
    assert (
        np.abs(scored(model, NEW_VALUES) - targets(NEW_VALUES)).mean() < 300
    )  # of a spread of 3,000


def test_class_weights_bring_out_a_rare_class(tmp_path):
    labels, values = two_kinds(1000, 24, signal=1.2)
    kept = (labels == 0) | (np.arange(1000) < 60)
    rare = np.float32(values[~kept])
    plain, weighted = (
        scored(
            train(tmp_path / str(weights), values[kept], labels[kept], class_weights=weights), rare
        )
        for weights in (None, "balanced")
    )
    assert weighted.argmax(axis=1).mean() > plain.argmax(axis=1).mean() + 0.2


def test_a_five_dimensional_model_converts_to_tflite(tmp_path):
    own = "support.own_code:five_dimensions"
    model = train(tmp_path, VALUES, LABELS, architecture=own, epochs=15, tflite=True)
    assert accuracy(model) > 0.8
    model.verify_tflite(Rows(NEW_VALUES))


def test_a_model_that_ends_in_softmax_gets_no_second_one(tmp_path):
    model = train(tmp_path, VALUES, LABELS, architecture="support.own_code:with_softmax", epochs=30)
    assert scored(model, NEW_VALUES).max() > 0.9  # a second softmax could not pass 0.74


@pytest.mark.parametrize(
    ("key", "function", "message"),
    [
        ("architecture", "too_wide", r"batch of 1: expected shape \[1, 2\], found \[1, 7\]"),
        ("architecture", "squeezed", r"batch of 1: expected shape \[1, 2\], found \[2\]"),
        ("architecture", "absent", "cannot import support.own_code:absent"),
        ("loss", "one_number", r"batch of 1: expected shape \[1\], found \[\]"),
        ("loss", "cond_on_a_vector", r"on a batch of \d, where shape \[\d\] is due"),
    ],
)
def test_a_wrong_shape_is_reported_before_training(tmp_path, key, function, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, VALUES, LABELS, **{key: f"support.own_code:{function}"})


def test_a_warm_start_keeps_the_weights_and_refuses_another_layout(tmp_path):
    first = train(tmp_path / "first", VALUES, LABELS, architecture="mlp", epochs=5)
    warm = {"architecture": "mlp", "warm_start": str(tmp_path / "first" / "model")}
    second = train(
        tmp_path / "second", VALUES, LABELS, epochs=1, learning_rate=1e-9, seed=5, **warm
    )
    assert_allclose(scored(second, NEW_VALUES), scored(first, NEW_VALUES), atol=1e-5)
    with pytest.raises(InputError, match=r"pack\.mask was False and is True"):
        train(tmp_path / "masked", VALUES, LABELS, {"shape": [24], "mask": True}, **warm)


def test_rows_sorted_by_label_are_mixed_though_they_overflow_the_shuffle(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "SHUFFLE_BYTES", 100 * 4 * 13)
    own_code.seen_labels.clear()
    values, loss = two_kinds(1000)[1], "support.own_code:recording"
    train(
        tmp_path, values, range(1000), task="regression", architecture="linear", epochs=1, loss=loss
    )
    in_each_hundred = np.reshape(own_code.seen_labels[6:], (10, 100))
    assert np.abs((in_each_hundred < 500).mean(axis=1) - 0.5).max() < 0.2


def test_scaling_by_row_gives_a_regression_the_level_back(tmp_path):
    rng = np.random.default_rng(0)
    level = rng.uniform(10, 100, 400)
    values = level[:, None] + rng.normal(size=(400, 12))
    model = train(tmp_path, values[:300], level[:300], {"per": "row"}, task="regression")
    assert np.abs(scored(model, values[300:]) - level[300:]).mean() < 1


@pytest.mark.parametrize("architecture", ["rocket", "mlp"])
def test_the_ends_of_float32_give_finite_probabilities(tmp_path, architecture):
    model = train(tmp_path, VALUES, LABELS, architecture=architecture, epochs=1)
    assert_allclose(scored(model, [[-3e38] * 24, [3e38, -3e38] * 12]).sum(axis=1), 1, rtol=1e-6)


def test_the_default_learns_from_many_rows_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "MANY_ROWS", 100)
    monkeypatch.setattr(budget, "_MOST_KERNELS", 16)  # Many rows get few kernels.
    assert accuracy(train(tmp_path, VALUES, LABELS)) > 0.88
    assert "validation rows" in (tmp_path / "run/curves.json").read_text()


@pytest.mark.parametrize("architecture", ["rocket", "mlp"])
def test_many_rows_sorted_by_label_give_as_good_a_model(tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(dataset, "SHUFFLE_BYTES", 9500 * 4 * 13)  # A third of the rows at a time.
    (labels, values), (new_labels, new_values) = two_kinds(30_000), two_kinds(20_000, seed=1)
    found = []
    for name, order in ("mixed", slice(None)), ("sorted", labels.argsort()):
        model = train(tmp_path / name, values[order], labels[order], architecture=architecture)
        found.append((scored(model, new_values).argmax(axis=1) == new_labels).mean())
    assert found[1] == pytest.approx(found[0], abs=0.005) and found[0] > 0.87


@pytest.mark.parametrize("by", ["date", "group"])
def test_the_validation_rows_follow_the_split(tmp_path, by):
    """The file is sorted newest first, and each label is its row's day or its row's group."""
    day = np.arange(600)[::-1]
    frame = pd.DataFrame(two_kinds(600, 2)[1], columns=["a", "b"])
    frame = frame.assign(on=day if by == "date" else day % 40).eval("y = on")
    data = {"label": "y", "columns": ["a", "b"], "split": {"by": by, "column": "on"}}
    arguments = arguments_for(tmp_path, frame, data, task="regression")
    rows = trainer.prepare(arguments, Job.resolved(arguments.custom_config))[2]
    fitted, validation = (set(side.sample(600)[1].ravel()) for side in rows.divided(1 / 5))
    assert not fitted & validation
    assert by == "group" or (fitted, validation) == (set(range(320)), set(range(320, 400)))
