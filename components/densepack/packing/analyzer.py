"""The one tf.Transform analyzer that fits every column, and the layout that it leaves behind."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import tensorflow as tf
from tensorflow_transform.beam.experimental import PTransformAnalyzer

from densepack._upstream import transform
from densepack.artifacts.layout import Layout, columns_of
from densepack.core import files, gaps
from densepack.core.moments import Moments
from densepack.core.names import describe
from densepack.packing.quartiles import Quartiles
from densepack.packing.scaling import Scaling, fitted_scaling
from densepack.settings.packing import PackSpec


def analyze(values: tf.Tensor, spec: PackSpec) -> Scaling:
    """Fits float32 `[batch, columns]` over the whole dataset, and stores the layout as an asset."""
    shape = [len(Scaling._fields), spec.depth, spec.length]
    constants = transform.analyze_with_asset(values, _Analyze(spec.model_dump_json()), shape)
    return Scaling(*tf.unstack(constants))


@dataclass
class _Accumulator:
    moments: Moments
    quartiles: Quartiles


class Fit(beam.CombineFn):
    """Combines batches of raw values into a layout."""

    def __init__(self, spec: PackSpec) -> None:
        self._spec = spec
        self._ranks = spec.per != "row" and (spec.fill == "median" or spec.scale == "robust")

    def create_accumulator(self) -> _Accumulator:
        columns = len(self._spec.names)
        groups = self._spec.depth if self._spec.per == "channel" else columns
        return _Accumulator(Moments.empty(columns), Quartiles(groups))

    def add_input(self, total: _Accumulator, batch: tuple[np.ndarray]) -> _Accumulator:
        values = gaps.as_nan(batch[0], self._spec.missing)
        total.moments += Moments.of(values)
        if self._ranks:
            total.quartiles.add(values)
        return total

    def merge_accumulators(self, accumulators: Iterable[_Accumulator]) -> _Accumulator:
        total = self.create_accumulator()
        for part in accumulators:
            total.moments += part.moments
            total.quartiles.merge(part.quartiles)
        return total

    def extract_output(self, total: _Accumulator) -> Layout:
        return Layout(
            shape=self._spec.packed_shape,
            pack=self._spec,
            columns=columns_of(self._spec.names, total.moments),
            quartiles=total.quartiles.result() if self._ranks else None,
        )


class _Analyze(PTransformAnalyzer):
    def __init__(self, spec: str) -> None:
        super().__init__()
        self._spec = spec

    def expand(self, batches: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        layout = batches | beam.CombineGlobally(Fit(PackSpec.model_validate_json(self._spec)))
        return (
            layout | "Constants" >> beam.Map(lambda fit: np.stack(fitted_scaling(fit))),
            layout | "Asset" >> beam.Map(_store, self.base_temp_dir),
        )


def _store(layout: Layout, folder: str) -> str:
    if dead := [column.name for column in layout.columns if not column.observed]:
        logging.getLogger(__name__).warning("%s: blank in every training row", describe(dead))
    path = files.join(folder, Layout.asset_name(layout.pack))
    files.write(path, layout.model_dump_json())
    return path
