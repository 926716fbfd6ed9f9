"""TFRecord files of `tf.Example`."""

import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import google_crc32c
import pyarrow as pa

from densepack.core.errors import InputError
from densepack.core.names import describe, natural
from densepack.reading import streams
from densepack.reading.cells import Converter
from densepack.reading.formats.base import PREVIEW_ROWS, Table, as_text
from densepack.reading.heading import Heading
from densepack.reading.request import BATCH_CELLS, Batch, Request, numbered

MAX_RECORD = 1 << 28


class RecordTable(Table):
    """A TFRecord file. Its columns are the features of its first records."""

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        self._first_rows = next(decoded(path, PREVIEW_ROWS))
        self._stored = sorted(self._first_rows.schema.names, key=natural)
        self.heading = Heading(self._stored)

    @staticmethod
    def recognises(start: bytes) -> bool:
        """A record starts with its length and the masked checksum of that."""
        checksum = google_crc32c.value(start[:8])
        masked = ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF
        return start[8:12] == struct.pack("<I", masked)

    def preview(self, column: int) -> list[str]:
        return as_text(self._first_rows.column(self._stored[column]))

    def ranges(self, request: Request) -> list["Records"]:
        return [Records(self.path)]


@dataclass(frozen=True)
class Records:
    """A whole file, because its records cannot be found from the middle."""

    path: str

    def batches(self, convert: Converter) -> Iterator[Batch]:
        """A feature that a record lacks is a gap."""
        request, before, any_found = convert.request, 0, False
        for batch in decoded(self.path, max(1, BATCH_CELLS // len(request.names))):
            heading, columns = Heading(batch.schema.names), {}
            for name in request.names:
                if found := heading.find(stored := heading.source(name)):
                    columns[stored] = batch.column(found[0])
                    any_found |= name in request.numbers or not request.numbers
                else:
                    columns[name] = pa.nulls(batch.num_rows)
            yield convert(
                columns, batch.num_rows, partial(numbered, f"{self.path}, record", before)
            )
            before += batch.num_rows
        if not any_found:
            raise InputError(f"{self.path} has none of the columns {describe(request.numbers)}")


@dataclass
class _Bounded:
    """Keeps a damaged record's length from being taken for the memory to set aside."""

    file: BinaryIO

    def read(self, size: int) -> bytes:
        if size > MAX_RECORD:
            raise ValueError
        return self.file.read(size)


def decoded(path: str, rows: int) -> Iterator[pa.RecordBatch]:
    """Yields a file's examples, at most so many at a time."""
    from densepack._upstream import tfrecords  # This loads Beam, which other formats do without.

    with streams.open_bytes(path) as file:
        records = iter(lambda: tfrecords.read_record(_Bounded(file)), None)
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
    from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

    try:
        yield ExamplesToRecordBatchDecoder().DecodeBatch(records)
    except RuntimeError:
        if len(records) == 1:
            raise InputError(f"{path} holds a record that is not a tf.Example") from None
        half = len(records) // 2
        yield from _decode(records[:half], path)
        yield from _decode(records[half:], path)
