"""The file formats."""

from densepack.core.errors import InputError
from densepack.reading import streams
from densepack.reading.formats import bigquery, delimited, parquet, tfrecord, ts, tsf
from densepack.reading.formats.base import Table
from densepack.reading.request import Request

# The first one that recognises a file reads it.
FORMATS = (
    parquet.ParquetTable,
    tfrecord.RecordTable,
    tsf.TsfTable,
    ts.TsTable,
    delimited.TextTable,
)


def open_table(path: str, request: Request) -> Table:
    """Opens a file, whose format is told by its content."""
    if path.startswith(bigquery.SCHEME):
        return bigquery.BigQueryTable(path, request)
    with streams.open_bytes(path) as file:
        start = file.read(1 << 16)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or a locked workbook; save it as .xlsx or as CSV")
    return next(kind for kind in FORMATS if kind.recognises(start))(path, request)
