"""What the Transform step left for training, and one pass that finds its classes and categories."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft

from densepack._upstream.tf_data import untuned
from densepack._upstream.transform import SavedTransform
from densepack.artifacts.layout import Label, Layout, SideFeature, columns_of
from densepack.core import files, spelling
from densepack.core.durations import DAY
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.job.resolved import Job
from densepack.modeling.inputs import MOST_CATEGORIES, Code, Tensors
from densepack.packing import calendar, preprocessing
from densepack.packing.arithmetic import gap_mask
from densepack.packing.gather import as_text, floats
from densepack.reading import stored


class Transformed:
    """The transformed training rows. Nothing here reads the eval split."""

    def __init__(self, patterns: Sequence[str], graph: str, job: Job, every_output: bool) -> None:
        """With `every_output`, the network takes all of the graph's outputs but the label."""
        self.job, self.packing = job, Layout.fitted(graph, job.spec)
        if self.packing.pack.model_dump_json() != job.spec.model_dump_json():
            raise InputError("give Transform and Trainer the same data and pack sections")
        self.output = tft.TFTransformOutput(graph)
        self.graph = SavedTransform(files.join(graph, "transform_fn"))
        self.spec = self.output.transformed_feature_spec()
        self._paths = sorted(path for pattern in patterns for path in tf.io.gfile.glob(pattern))
        self.label_keys = [f"{name}_x" for name in job.task.label_features(job.data)]
        if absent := [key for key in self.label_keys if key not in self.spec]:
            raise InputError(f"the preprocessing_fn must pass the label on, as {absent[0]!r}")
        window = job.window
        series_keys = window.static if window and window.horizon else ()
        self._series_keys = set(map(preprocessing.side_key, series_keys))
        keys = self._other_outputs() if every_output else preprocessing.side_keys(job)
        self.side_keys = sorted(key for key in keys if key in self.spec)
        self._counts: dict[str, Counter[Code]] = {
            key: Counter()
            for key in self.side_keys
            if self.spec[key].dtype != tf.float32 and math.prod(self.spec[key].shape) == 1
        }
        self.class_of: dict[bytes, str] = {}  # By each spelling of the label.
        self._periods: list[float] = []  # The first and the last origin in each batch of windows.
        self.label = self._survey()

    def parsed(self, keys: Sequence[str]) -> tf.data.Dataset:
        """Returns batches of some of the features, in the order of the rows."""
        if self._paths[0].endswith(".parquet"):
            return self._through_the_graph(keys)
        spec = {key: self.spec[key] for key in keys}
        compression = "GZIP" if self._paths[0].endswith(".gz") else ""
        records = untuned(tf.data.TFRecordDataset(self._paths, compression))
        size = max(1, (1 << 19) // (len(self.packing.pack.names) + 64))
        return records.batch(size).map(lambda batch: tf.io.parse_example(batch, spec)).prefetch(1)

    def labels(self, parsed: Tensors) -> tf.Tensor:
        """Returns text `[batch]` for classes, or else float32 `[batch, label values]`."""
        if self.job.task.has_classes:
            return as_text(tf.reshape(parsed[self.label_keys[0]], [-1]))
        columns = [parsed[key] for key in self.label_keys]
        targets = tf.concat([tf.reshape(floats(c), [tf.shape(c)[0], -1]) for c in columns], axis=1)
        missing = self.job.spec.missing if self.job.task.label_in_units else ()
        return tf.where(gap_mask(targets, missing), math.nan, targets)

    def side_features(
        self, start: Layout | None
    ) -> tuple[list[SideFeature], dict[str, dict[Code, int]]]:
        """Returns the side features, and each category's slots by the graph's codes.

        A model that is continued keeps the slots that it has. A forecast adds any new series.
        """
        before = {side.key: side for side in start.features} if start else {}
        level = f"{preprocessing.LEVEL}_x"  # The first release's models do without it.
        keys = [key for key in self.side_keys if key != level or not start or key in before]
        features, codes = [], {}
        for key in keys:
            if key not in self._counts:
                width, hidden = math.prod(self.spec[key].shape), self._hidden(key, before.get(key))
                features.append(SideFeature(key=key, width=width, hidden=hidden))
                continue
            names, kept = self._names(key), (key in before and before[key].categories) or []
            ranked = sorted(names, key=lambda code: (-self._counts[key][code], names[code]))
            if key in self._series_keys:
                kept = kept + sorted({*names.values()} - {*kept})
            kept = kept or sorted(names[code] for code in ranked[:MOST_CATEGORIES])
            slots = {name: slot for slot, name in enumerate(kept, start=1)}
            codes[key] = {code: slots[name] for code, name in names.items() if name in slots}
            features.append(SideFeature(key=key, categories=kept))
        return features, codes

    def _through_the_graph(self, keys: Sequence[str]) -> tf.data.Dataset:
        """Does the same for raw examples, which the Transform step has only analyzed."""
        sources = set().union(*map(self.graph.sources, keys))
        features = {n: f for n, f in self.output.raw_feature_spec().items() if n in sources}
        signature = {n: tf.TensorSpec([None, *f.shape], f.dtype) for n, f in features.items()}

        def raw() -> Iterator[dict[str, np.ndarray]]:
            for path in self._paths:
                for batch in stored.in_parquet(path, list(features)):
                    yield {n: _dense(batch.column(n), f.shape) for n, f in features.items()}

        batches = untuned(tf.data.Dataset.from_generator(raw, output_signature=signature))
        return batches.map(lambda batch: self.graph(batch, keys)).prefetch(1)

    def _hidden(self, key: str, before: SideFeature | None) -> list[int]:
        """Returns the parts of a calendar that training has not gone round, and cannot learn."""
        data, spec, places = self.job.data, self.job.window, list(range(calendar.WIDTH))
        is_time = key in map(preprocessing.side_key, data.features_of("calendar"))
        if not is_time or self.spec[key].shape != [calendar.WIDTH]:
            return []
        if spec and spec.horizon and key == preprocessing.side_key(spec.time) and self._periods:
            span = np.ptp(self._periods) * spec.frequency.step / DAY
            weekdays = places[calendar.WEEKDAYS] if span < 7 else []
            if spec.frequency.step > DAY:  # The weekday on which a month starts means nothing.
                weekdays = places[: calendar.YEAR.start]
            return weekdays + (places[calendar.YEAR] if span < 365 else [])
        if before or data.split.by not in ("date", "order"):
            return before.hidden if before else []
        batches = self.parsed([key]).as_numpy_iterator()
        sums = np.sum([batch[key].sum(axis=0, dtype=float) for batch in batches], axis=0)
        return [] if calendar.go_round_the_year(sums) else places[calendar.YEAR]

    def _names(self, key: str) -> dict[Code, str]:
        """Returns the text behind each code of a category. A negative one is for any other."""
        declared = key in preprocessing.side_keys(self.job)
        path = self.output.vocabulary_file_by_name(key) if declared else None
        words = files.read(path).decode(errors="replace").split("\n") if path else None
        names: dict[Code, str] = {}
        for code in self._counts[key]:
            if isinstance(code, bytes):
                names[code] = code.decode(errors="replace")
            elif code >= 0:
                names[code] = words[code] if words else str(code)
        return names

    def _other_outputs(self) -> list[str]:
        """Returns the outputs that are neither packed nor computed from the label."""
        labels = set(self.job.task.label_features(self.job.data))
        found = []
        own = {preprocessing.SPLIT_KEY, preprocessing.AGE, preprocessing.LENGTHS}
        for key in self.spec.keys() - own - {*self.packing.pack.keys}:
            if self.graph.sources(key) & labels:
                continue
            feature = self.spec[key]
            is_usable = feature.dtype != tf.string or key in self._series_keys
            if isinstance(feature, tf.io.FixedLenFeature) and is_usable:
                found.append(key)
            else:
                logging.getLogger(__name__).warning("%s is left out: it is not dense numbers", key)
        return found

    def _survey(self) -> Label:
        data, task = self.job.data, self.job.task
        spellings, moments = Counter[bytes](), list[Moments]()
        keyed = {preprocessing.SPLIT_KEY} & self.spec.keys()
        batches = self.parsed([*self.label_keys, *self._counts, *keyed])
        for labels, parsed in batches.map(lambda p: (self.labels(p), p)).as_numpy_iterator():
            for key in keyed:
                self._periods += [end(parsed[key].view(np.float64)) for end in (np.min, np.max)]
            for key, counts in self._counts.items():
                counts.update(parsed[key].ravel().tolist())
            if task.has_classes:
                spellings.update(labels)
                spelling.check_count(len(spellings))
            else:
                moments = [sum(moments, Moments.of(labels[task.labelled(labels)]))]
        if task.has_classes:
            return Label(
                task=self.job.model.task, names=data.labels, classes=self._classes(spellings)
            )
        if not moments or not moments[0].count.any():
            raise InputError("the label is blank in every training row")
        return Label(
            task=self.job.model.task,
            names=data.labels,
            targets=columns_of(
                data.labels, moments[0].pooled(len(data.labels)) if data.horizon else moments[0]
            ),
            horizon=data.horizon,
            every=data.series.every if data.series and data.horizon else None,
            quantiles=self.job.model.quantiles,
            ahead=data.series.known_channels if data.series else (),
            bounds=self.job.model.bounds,
        )

    def _classes(self, spellings: Counter[bytes]) -> dict[str, int]:
        """The classes are sorted, so that each has the same index in every run."""
        self.class_of = {s: self.job.data.class_name(s.decode()) for s in spellings}
        classes = dict.fromkeys(spelling.in_order(set(self.class_of.values()) - {""}), 0)
        for cell, name in self.class_of.items():
            if name:
                classes[name] += spellings[cell]
        if len(classes) < 2:
            raise InputError(f"classification needs two classes; the training rows hold {classes}")
        return classes


def _dense(lists: pa.Array, shape: Sequence[int]) -> np.ndarray:
    return lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, *shape)
