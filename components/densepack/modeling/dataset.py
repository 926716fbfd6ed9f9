"""The transformed training rows, streamed. Nothing here reads the eval split."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from densepack import labels
from densepack.errors import InputError
from densepack.layout import Label, columns_of
from densepack.moments import Moments
from densepack.packing.arithmetic import gap_mask
from densepack.packing.gather import floats
from densepack.packing.schema import feature_spec
from densepack.recipe import Recipe

Features = dict[str, tf.Tensor]

_MEMORY_BYTES = 1 << 27  # for the shuffle buffer, and the most that is cached


class TrainingData:
    """Batches of features, float32 `[batch, label columns]` labels, and `[batch]` weights.

    Making one takes a pass over the labels, which finds `label` and `rows`.
    """

    def __init__(
        self, patterns: Sequence[str], recipe: Recipe, transformed: dict[str, tf.io.FixedLenFeature]
    ) -> None:
        self._recipe = recipe
        self._paths = sorted(path for pattern in patterns for path in tf.io.gfile.glob(pattern))
        self._features = feature_spec(recipe.spec)
        self._labels = {f"{name}_x": transformed[f"{name}_x"] for name in recipe.data.labels}
        self._row_bytes = 4 * len(recipe.spec.names) * len(self._features) + 256
        self._class_index: tf.lookup.StaticHashTable | None = None
        self._class_weights: list[float] = []
        by_class = recipe.model.task == "classification"
        self.label, self.rows = self._survey_classes() if by_class else self._survey_targets()

    def batches(
        self, size: int, keep: Callable[[tf.Tensor], tf.Tensor], seed: int | None = None
    ) -> tf.data.Dataset:
        """Returns the rows whose numbers pass `keep`, shuffled if there is a seed."""
        rows = self._parsed(self._features | self._labels).map(self._encode).unbatch()
        count = int(tf.math.count_nonzero(keep(tf.range(self.rows, dtype=tf.int64))))
        if count < self.rows:
            rows = rows.enumerate().filter(lambda number, _: keep(number)).map(lambda _, row: row)
        capacity = _MEMORY_BYTES // self._row_bytes
        if count <= capacity:
            rows = rows.cache()
        if seed is not None:
            rows = rows.shuffle(capacity, seed)
        counted = tf.data.experimental.assert_cardinality(math.ceil(count / size))
        return rows.batch(size).apply(counted).prefetch(2)

    def sample(self, most: int) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Returns every row, or a fixed choice of at most so many, as one batch."""
        chosen = np.random.default_rng(0).choice(self.rows, min(most, self.rows), replace=False)
        parts, start = [], 0
        for batch in (
            self._parsed(self._features | self._labels).map(self._encode).as_numpy_iterator()
        ):
            picks = np.sort(chosen[(chosen >= start) & (chosen < start + len(batch[1]))]) - start
            parts.append(tf.nest.map_structure(lambda array, picks=picks: array[picks], batch))
            start += len(batch[1])
        return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *parts)

    def head(self, rows: int) -> tuple[Features, tf.Tensor, tf.Tensor]:
        """Returns the first rows as one batch."""
        parsed = self._parsed(self._features | self._labels)
        return next(iter(parsed.map(self._encode).unbatch().batch(rows)))

    def _parsed(self, spec: dict[str, tf.io.FixedLenFeature]) -> tf.data.Dataset:
        compression = "GZIP" if self._paths[0].endswith(".gz") else ""
        records = tf.data.TFRecordDataset(self._paths, compression)
        chunk = max(1, (1 << 21) // self._row_bytes)
        return records.batch(chunk).map(lambda batch: tf.io.parse_example(batch, spec))

    def _raw_labels(self, parsed: Features) -> tf.Tensor:
        """Returns text `[batch]` for classes, or else float32 `[batch, label columns]`."""
        columns = [tf.reshape(parsed[key], [-1]) for key in self._labels]
        if self._recipe.model.task == "classification":
            label = columns[0]
            shortest = label.dtype.is_floating
            return label if label.dtype == tf.string else tf.as_string(label, shortest=shortest)
        targets = tf.stack([floats(column) for column in columns], axis=1)
        return tf.where(gap_mask(targets, self._recipe.spec.missing), math.nan, targets)

    def _encode(self, parsed: Features) -> tuple[Features, tf.Tensor, tf.Tensor]:
        label = self._raw_labels(parsed)
        if self._class_index is not None:
            index = self._class_index.lookup(label)
            labelled = index >= 0
            label = tf.cast(index, tf.float32)[:, None]
            weight = tf.gather(self._class_weights, tf.maximum(index, 0))
        else:
            labelled, weight = self._has_target(label), tf.ones(tf.shape(label)[:1])
        batch = {key: parsed[key] for key in self._features}, label, weight
        return tf.nest.map_structure(lambda tensor: tensor[labelled], batch)

    def _has_target(self, targets: tf.Tensor) -> tf.Tensor:
        blank = tf.reduce_all(tf.math.is_nan(targets), axis=1)
        return ~blank | (self._recipe.model.task == "interval")  # there, blank means no event

    def _survey_classes(self) -> tuple[Label, int]:
        spellings: Counter[bytes] = Counter()
        for batch in self._parsed(self._labels).map(self._raw_labels).as_numpy_iterator():
            spellings.update(batch)
            labels.check_count(len(spellings))
        names = {spelling: labels.class_name(spelling.decode()) for spelling in spellings}
        classes = dict.fromkeys(labels.in_order(set(names.values()) - {""}), 0)
        for spelling, name in names.items():
            if name:
                classes[name] += spellings[spelling]
        if len(classes) < 2:
            raise InputError(f"classification needs two classes; the training rows hold {classes}")
        index = {name: position for position, name in enumerate(classes)}
        table = tf.lookup.KeyValueTensorInitializer(
            list(names), [index.get(name, -1) for name in names.values()]
        )
        self._class_index = tf.lookup.StaticHashTable(table, -1)
        self._class_weights = _class_weights(self._recipe.model.class_weights, classes)
        label = Label(task="classification", names=self._recipe.data.labels, classes=classes)
        return label, sum(classes.values())

    def _survey_targets(self) -> tuple[Label, int]:
        names = self._recipe.data.labels
        moments = Moments.empty(len(names))
        for targets in self._parsed(self._labels).map(self._raw_labels):
            moments += Moments.of(targets[self._has_target(targets)].numpy())
        if not moments.count.any():
            raise InputError("the label is blank in every training row")
        label = Label(task=self._recipe.model.task, names=names, targets=columns_of(names, moments))
        return label, moments.rows


def _class_weights(asked: str | dict[str, float] | None, classes: dict[str, int]) -> list[float]:
    if isinstance(asked, str):
        return [sum(classes.values()) / (len(classes) * rows) for rows in classes.values()]
    given = {labels.class_name(name): weight for name, weight in (asked or {}).items()}
    if unknown := given.keys() - classes.keys():
        raise InputError(
            f"model.class_weights names {sorted(unknown)}; the classes are {list(classes)}"
        )
    return [given.get(name, 1.0) for name in classes]
