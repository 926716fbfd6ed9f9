"""Beam's reader and writer of one TFRecord."""

from typing import BinaryIO

import apache_beam as beam
from apache_beam.io.filebasedsink import FileBasedSink
from apache_beam.io.tfrecordio import _TFRecordUtil

read_record = _TFRecordUtil.read_record


class BatchSink(FileBasedSink):
    """Writes uncompressed TFRecords from elements that are each a list of records.

    Beam's own sink takes a record for each element, and passing an element on costs more than
    writing it does.
    """

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix, beam.coders.BytesCoder())

    def write_record(self, file_handle: BinaryIO, value: list[bytes]) -> None:
        for record in value:
            _TFRecordUtil.write_record(file_handle, record)
