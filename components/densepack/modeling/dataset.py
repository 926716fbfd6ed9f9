"""The training rows, spooled to a temporary file so that they can be read in any order."""

import copy
import math
import os
import tempfile
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from densepack._upstream.tf_data import untuned
from densepack.artifacts.layout import Layout
from densepack.core.errors import InputError
from densepack.framings import splitting
from densepack.job.resolved import Job
from densepack.modeling import inputs
from densepack.modeling.transformed import Transformed
from densepack.packing import preprocessing

Minibatch = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]

SHUFFLE_BYTES = 1 << 26
_BLOCKS_IN_A_SHUFFLE = 4096


class TrainingData:
    """The network's inputs, float32 `[rows, label values]` labels, and `[rows]` weights."""

    def __init__(self, transformed: Transformed, layout: Layout, encoder: inputs.Encoder) -> None:
        task = transformed.job.task
        self._spec = inputs.feature_spec(layout)
        if encoder.takes_lengths and preprocessing.LENGTHS in transformed.spec:
            self._spec[preprocessing.LENGTHS] = transformed.spec[preprocessing.LENGTHS]
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        classes = layout.trained_label.classes
        self._weights = class_weights(transformed.job, classes)
        places = {name: place for place, name in enumerate(classes)}
        index = {cell: places.get(name, math.nan) for cell, name in transformed.class_of.items()}

        notes: dict[str, list[np.ndarray]] = {
            key: []
            for key in (preprocessing.SPLIT_KEY, preprocessing.AGE)
            if key in transformed.spec
        }
        batches = transformed.parsed([*self._spec, *transformed.label_keys, *notes]).map(
            lambda p: (encoder(p), transformed.labels(p), {key: p[key] for key in notes})
        )
        rows = 0
        for features, labels, noted in batches.as_numpy_iterator():
            if task.has_classes:
                labels = np.array(list(map(index.__getitem__, labels)))[:, None]
            columns = [features[key].reshape(len(labels), -1) for key in self._spec]
            chosen = task.labelled(labels)
            table = np.concatenate([*columns, labels], axis=1, dtype=np.float32)[chosen]
            self._file.write(table.tobytes())
            for key, parts in notes.items():
                parts.append(noted[key].ravel()[chosen])
            rows += len(table)
        self._file.flush()
        self._width, self._numbers = table.shape[1], np.arange(rows)
        self._horizon, self._keys = layout.trained_label.horizon, None
        if keys := notes.get(preprocessing.SPLIT_KEY):
            self._keys = np.concatenate(keys).view(np.float64)
        elif transformed.job.data.split.by in ("date", "order"):
            # Another ExampleGen stores no keys, and then the rows' order has to stand for time.
            self._keys = np.arange(rows, dtype=float)
        ages = notes.get(preprocessing.AGE)
        self._ages = np.concatenate(ages) if ages else None

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self._numbers)

    @property
    def split_keys(self) -> np.ndarray:
        """Each row's split key. That of a forecast's window is the period of its origin."""
        return self._hashes() if self._keys is None else self._keys[self._numbers]

    def divided(self, share: float) -> tuple["TrainingData", "TrainingData | None"]:
        """Returns the rows to fit on and, if any can be spared, about that share to validate on."""
        sides = splitting.validation(self.split_keys, share, self._horizon)
        if not sides[1].any() and not self._horizon:  # All the rows have one date or one group.
            sides = splitting.validation(self._hashes(), share)
        if not all(side.any() for side in sides):
            return self, None
        return self.only(sides[0]), self.only(sides[1])

    def with_history(self, periods: int) -> "TrainingData":
        """Returns the windows whose series had run for so many periods, if that is known."""
        return self if self._ages is None else self.only(self._ages[self._numbers] >= periods)

    def _hashes(self) -> np.ndarray:
        packed = math.prod(next(iter(self._spec.values())).shape)
        return np.concatenate([splitting.by_hash(t[:, :packed]) for t in self._tables(None)])

    def only(self, chosen: np.ndarray) -> "TrainingData":
        """Returns some of the rows, by a mask or by their positions."""
        part = copy.copy(self)
        part._numbers = np.sort(self._numbers[chosen])
        return part

    def without(self, others: "TrainingData") -> "TrainingData":
        """Returns the rows that are not among some others."""
        return self.only(~np.isin(self._numbers, others._numbers))

    def at_most(self, rows: int) -> "TrainingData":
        """Returns every row, or a fixed random choice of so many."""
        return self.only(np.random.default_rng(0).choice(self.rows, min(rows, self.rows), False))

    def sample(self, rows: int) -> Minibatch:
        """Returns `at_most` so many rows as one batch."""
        table = tf.constant(self._read(self.at_most(rows)._numbers))
        return tf.nest.map_structure(np.asarray, self._split(table))

    def batches(self, size: int, seed: int | None = None) -> tf.data.Dataset:
        """Returns one epoch. With a seed, each epoch has another order."""
        rng = None if seed is None else np.random.default_rng(seed)
        table = tf.TensorSpec([None, self._width], tf.float32)
        tables = tf.data.Dataset.from_generator(lambda: self._tables(rng), output_signature=table)
        counted = tf.data.experimental.assert_cardinality(math.ceil(self.rows / size))
        options = tf.data.Options()  # Several workers each take their part of every batch.
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        batches = tables.rebatch(size).map(self._split).apply(counted).prefetch(2)
        return untuned(batches.with_options(options))

    def _tables(self, rng: np.random.Generator | None) -> Iterator[np.ndarray]:
        """Each table mixes short blocks from all over the file, so its order does not matter."""
        capacity = max(1, SHUFFLE_BYTES // (4 * self._width))
        block = -(-capacity // _BLOCKS_IN_A_SHUFFLE)
        starts = np.arange(0, self.rows, block)
        starts = rng.permutation(starts) if rng else starts
        for chosen in np.array_split(starts, -(-self.rows // capacity)):
            positions = (np.sort(chosen)[:, None] + np.arange(block)).ravel()
            table = self._read(self._numbers[positions[positions < self.rows]])
            yield table[rng.permutation(len(table))] if rng else table

    def _read(self, numbers: np.ndarray) -> np.ndarray:
        """Reads rows by their ascending numbers. Those that lie close are read in one go."""
        table, size = np.empty((len(numbers), self._width), np.float32), 4 * self._width
        far = (np.diff(numbers) > 8) | (np.diff(numbers * size >> 22) > 0)
        for positions in np.split(np.arange(len(numbers)), np.flatnonzero(far) + 1):
            first, last = numbers[positions[[0, -1]]].tolist()
            content = os.pread(self._file.fileno(), (last + 1 - first) * size, first * size)
            span = np.frombuffer(content, np.float32).reshape(-1, self._width)
            table[positions] = span[numbers[positions] - first]
        return table

    def _split(self, table: tf.Tensor) -> Minibatch:
        """Takes a table's columns apart again."""
        features, start = {}, 0
        for key, feature in self._spec.items():
            cells = table[:, start : (start := start + math.prod(feature.shape))]
            features[key] = tf.cast(tf.reshape(cells, [-1, *feature.shape]), feature.dtype)
        labels = table[:, start:]
        classes = tf.cast(
            labels[:, 0] if self._weights[1:] else tf.zeros_like(labels[:, 0]), tf.int32
        )
        return features, labels, tf.gather(self._weights, classes)


def class_weights(job: Job, classes: dict[str, int]) -> list[float]:
    """Returns how much a row of each class counts, given the classes' training rows."""
    asked = job.model.class_weights
    if isinstance(asked, str):
        return [sum(classes.values()) / (len(classes) * rows) for rows in classes.values()]
    given = {job.data.class_name(name): weight for name, weight in (asked or {}).items()}
    if unknown := given.keys() - classes.keys():
        raise InputError(
            f"model.class_weights names {sorted(unknown)}; the classes are {list(classes)}"
        )
    return [given.get(name, 1.0) for name in classes] or [1.0]
