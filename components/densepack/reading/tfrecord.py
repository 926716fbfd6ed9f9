"""TFRecord files of `tf.Example`, plain or gzipped."""

import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from densepack import compat
from densepack.columns import describe, fold
from densepack.errors import InputError
from densepack.reading import cells, streams
from densepack.reading.request import BATCH_CELLS, Batch, Request


def decoded(path: str, rows: int) -> Iterator[pa.RecordBatch]:
    """Yields a file's examples, at most so many at a time."""
    with streams.open_bytes(path) as file:
        records = iter(lambda: compat.read_tfrecord(file), None)
        while True:
            try:
                chunk = list(itertools.islice(records, rows))
            except (ValueError, struct.error):
                raise InputError(f"{path}: the TFRecord file is truncated or damaged") from None
            if not chunk:
                return
            yield from _decode(chunk, path)


def _decode(records: list[bytes], path: str) -> Iterator[pa.RecordBatch]:
    """The decoder wants one type for each feature, so records that mix types are taken apart."""
    try:
        yield ExamplesToRecordBatchDecoder().DecodeBatch(records)
    except RuntimeError:
        if len(records) == 1:
            raise InputError(f"{path} holds a record that is not a tf.Example") from None
        half = len(records) // 2
        yield from _decode(records[:half], path)
        yield from _decode(records[half:], path)


@dataclass(frozen=True)
class RecordPiece:
    """A whole file: its records cannot be found from the middle."""

    path: str
    request: Request

    def batches(self) -> Iterator[Batch]:
        """Yields the rows. A feature that a record lacks is a gap."""
        request, before = self.request, 0

        def place(row: int) -> str:
            return f"{self.path}, record {before + row + 1}"

        names = request.numbers + request.texts
        unseen = set(request.numbers)
        for batch in decoded(self.path, max(1, BATCH_CELLS // len(names))):
            stored = dict(zip(map(fold, batch.schema.names), batch.columns, strict=True))
            unseen -= {name for name in unseen if fold(name) in stored}
            columns = {name: stored.get(fold(name), pa.nulls(batch.num_rows)) for name in names}
            yield cells.to_batch(columns, request, request.format.decimal, place)
            before += batch.num_rows
        if len(unseen) == len(request.numbers):
            raise InputError(f"{self.path} has none of the columns {describe(request.numbers)}")
