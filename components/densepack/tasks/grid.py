"""A one-dimensional grid detector, in batched arithmetic with no loop or conditional.

The row is cut into cells, and each cell proposes `BOXES` boxes: a centre, a width and a confidence
logit. The confidences compete in one softmax with "no event", whose logit is 0.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from densepack.core.deferred import tf

BOXES = 2
_MAX_CELLS = 24
_WIDTH_PRIORS = (-2.5, -1.0)  # logits of the share of the row that each box starts at


def overlap(
    start: tf.Tensor, end: tf.Tensor, true_start: tf.Tensor, true_end: tf.Tensor
) -> tf.Tensor:
    """Intersection over union. It also takes NumPy arrays."""
    shared = tf.nn.relu(tf.minimum(end, true_end) - tf.maximum(start, true_start))
    return shared / ((end - start) + (true_end - true_start) - shared)


@dataclass(frozen=True)
class Grid:
    """The cells over a row of so many positions."""

    length: int

    @property
    def halvings(self) -> int:
        """How often the row is halved to get its cells."""
        return max(0, math.ceil(math.log2(self.length / _MAX_CELLS)))

    @property
    def stride(self) -> int:
        """The positions in a cell."""
        return 1 << self.halvings

    @property
    def shape(self) -> tuple[int, int, int]:
        """A model's output for one row: `[cells, boxes, 3]`."""
        return math.ceil(self.length / self.stride), BOXES, 3

    def boxes(self, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns each candidate's start, end and confidence logit, all `[batch, candidates]`."""
        cells = self.shape[0]
        shift, size, logit = tf.unstack(tf.reshape(outputs, [-1, cells * BOXES, 3]), axis=-1)
        middles = np.repeat(np.arange(cells, dtype=np.float32) + 0.5, BOXES)
        centre = (middles + 1.5 * tf.tanh(shift)) * self.stride
        width = tf.sigmoid(size + _WIDTH_PRIORS * cells) * self.length
        return centre - width / 2, centre + width / 2, logit

    def best(self, outputs: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, 3]`: the likeliest box's start and end, and the chance of any event."""
        start, end, logit = self.boxes(outputs)
        chosen = tf.one_hot(tf.argmax(logit, axis=1, output_type=tf.int32), logit.shape[1])
        edges = [
            tf.clip_by_value(tf.reduce_sum(edge * chosen, axis=1), 0, self.length)
            for edge in (start, end)
        ]
        return tf.stack([*edges, 1 - tf.nn.softmax(_with_no_event(logit))[:, -1]], axis=1)

    def loss(self, y_true: tf.Tensor, outputs: tf.Tensor, squared: bool = False) -> tf.Tensor:
        """Returns `[batch]` losses for `[batch, 2]` true intervals, NaN where there is no event.

        The cell that holds the event's centre answers for it, with its best-fitting box. The loss
        is the cross-entropy of choosing that box (or "no event"), plus the misfit of that box and
        of the others in proportion to their confidence. The misfit is 1 - IoU plus the squared
        distance of the centres over that of the outer edges, which gives a slope to boxes that do
        not overlap yet. With `squared`, it is the edges' mean squared error, in cells.
        """
        start, end, logit = self.boxes(outputs)
        event = ~tf.math.is_nan(y_true[:, :1])
        true_start, true_end = tf.split(tf.where(event, y_true, [0.0, 1.0]), 2, axis=1)
        iou = overlap(start, end, true_start, true_end)
        if squared:
            misfit = (tf.square(start - true_start) + tf.square(end - true_end)) / (
                2 * self.stride**2
            )
        else:
            hull = tf.maximum(end, true_end) - tf.minimum(start, true_start)
            misfit = 1 - iou + tf.square((start + end - true_start - true_end) / 2 / hull)

        cells = self.shape[0]
        home = tf.minimum((true_start + true_end) / 2 // self.stride, cells - 1)
        at_home = tf.equal(home, np.repeat(np.arange(cells, dtype=np.float32), BOXES))
        answering = tf.argmax(tf.where(at_home, iou, -1.0), axis=1, output_type=tf.int32)
        weights = tf.one_hot(answering, cells * BOXES) + tf.stop_gradient(tf.nn.softmax(logit))
        choice = tf.nn.sparse_softmax_cross_entropy_with_logits(
            tf.where(event[:, 0], answering, cells * BOXES), _with_no_event(logit)
        )
        return choice + tf.where(event[:, 0], tf.reduce_sum(weights * misfit, axis=1), 0.0)


def _with_no_event(logit: tf.Tensor) -> tf.Tensor:
    return tf.pad(logit, [[0, 0], [0, 1]])
