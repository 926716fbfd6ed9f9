import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from densepack.tasks import losses
from densepack.tasks.grid import Grid

NAN = np.nan
TRUTH = np.float32([[0, 0], [1, NAN], [NAN, NAN], [10, -10]])
GUESS = np.float32([[0.3, -0.4], [4, 99], [5, 5], [7, -6]])


def test_regression_losses_match_hand_arithmetic():
    assert_allclose(losses.mse(TRUTH, GUESS), [0.125, 9, 0, 12.5], rtol=1e-6)
    assert_allclose(losses.mae(TRUTH, GUESS), [0.35, 3, 0, 3.5], rtol=1e-6)
    assert_allclose(losses.capped_mse(TRUTH, GUESS, 2), [0.125, 8, 0, 4 * 12.5**0.5 - 4], rtol=1e-6)


def test_capped_mse_has_a_continuous_and_finite_slope():
    errors = np.float32([0, 1e-20, 1, 1.9999, 2, 2.0001, 1e10, 1e30])[:, None]
    guess = tf.constant(errors)
    with tf.GradientTape() as tape:
        tape.watch(guess)
        loss = losses.capped_mse(tf.zeros_like(guess), guess, 2.0)
    exact = errors.astype(float)
    assert_allclose(
        loss, np.where(exact <= 2, exact**2, 4 * exact - 4)[:, 0], rtol=1e-5, atol=1e-30
    )
    assert_allclose(tape.gradient(loss, guess), 2 * np.minimum(errors, 2), rtol=1e-5)


def interval_loss(truth, outputs, squared):
    """One row's loss, box by box, for 96 positions in 24 cells."""
    boxes = []
    for cell, candidates in enumerate(outputs.astype(float)):
        for prior, (shift, size, logit) in zip((-2.5, -1), candidates, strict=True):
            centre = (cell + 0.5 + 1.5 * np.tanh(shift)) * 4
            width = 96 / (1 + np.exp(-size - prior))
            boxes.append((cell, centre - width / 2, centre + width / 2, np.exp(logit)))
    odds = sum(box[3] for box in boxes)
    if np.isnan(truth[0]):
        return np.log(1 + odds)
    a, b = truth

    def iou(box):
        shared = max(0, min(box[2], b) - max(box[1], a))
        return shared / (box[2] - box[1] + b - a - shared)

    def misfit(box):
        _, start, end, _ = box
        if squared:
            return ((start - a) ** 2 + (end - b) ** 2) / 2 / 16
        return 1 - iou(box) + ((start + end - a - b) / 2 / (max(end, b) - min(start, a))) ** 2

    own = max((box for box in boxes if box[0] == (a + b) / 2 // 4), key=iou)
    return -np.log(own[3] / (1 + odds)) + misfit(own) + sum(x[3] / odds * misfit(x) for x in boxes)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("rows", [1, 4])
def test_the_interval_loss_matches_a_loop_over_boxes(rows, squared):
    grid, truth = Grid(96), np.float32([[10, 30], [NAN, NAN], [90, 96], [0, 1]])[:rows]
    outputs = tf.constant(np.random.default_rng(0).normal(size=(rows, *grid.shape)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        found = grid.loss(tf.constant(truth), outputs, squared)
    expected = [interval_loss(*row, squared) for row in zip(truth, outputs.numpy(), strict=True)]
    assert_allclose(found, expected, rtol=1e-4)
    assert np.isfinite(tape.gradient(found, outputs)).all()


def test_a_predicted_interval_can_end_at_the_rows_length_and_no_later():
    outputs = np.zeros((1, *Grid(96).shape), np.float32)
    outputs[0, -1, 0] = 0, 2.5, 20  # The last cell's centre is 94, and this box is 48 wide.
    assert_allclose(Grid(96).best(tf.constant(outputs)), [[70, 96, 1]], rtol=1e-6)
