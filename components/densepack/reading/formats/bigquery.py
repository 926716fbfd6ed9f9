"""A BigQuery table, read as Arrow through the Storage Read API.

Google's clients take a second to import, so they are loaded only when a table is named.
"""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from densepack.core.errors import InputError
from densepack.core.storage.base import Status
from densepack.reading.cells import Converter
from densepack.reading.formats.base import PREVIEW_ROWS, Table, as_text
from densepack.reading.heading import Heading
from densepack.reading.request import BATCH_CELLS, Batch, EmptyFile, Request

SCHEME = "bq://"
_MOST_STREAMS = 256
_BYTES_A_STREAM = 1 << 25


def status(path: str) -> Status:
    """Returns a table's state. While rows are being streamed into it, it has no checksum."""
    with _explained(path):
        table = _table(path)
    if table.table_type not in ("TABLE", "SNAPSHOT"):
        raise InputError(f"{path} is a {table.table_type.lower()}; save its rows as a table")
    state = f"{table.modified.isoformat()} {table.num_rows} {table.num_bytes}"
    return Status(table.num_bytes or 0, (), None if table.streaming_buffer else state)


class BigQueryTable(Table):
    """Each stream of a read session is a range. They all show the table as it was at one moment."""

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        if request.rows_are_steps:
            raise InputError(f"the rows of {path} have no order; set data.series.time")
        self._session = _session(path, [], streams=1)
        if not self._session.streams:
            raise EmptyFile(f"{path} holds no rows")
        self._stored = pa.ipc.read_schema(
            pa.py_buffer(self._session.arrow_schema.serialized_schema)
        ).names
        self.heading = Heading(self._stored)

    @functools.cached_property
    def _first_rows(self) -> pa.RecordBatch:
        return next(_pages(self.path, self._session.streams[0].name))[:PREVIEW_ROWS]

    def preview(self, column: int) -> list[str]:
        return as_text(self._first_rows.column(column))

    def ranges(self, request: Request) -> list["Stream"]:
        stored = {n: self._stored[i] for n, i in self.heading.locate(request, self.path).items()}
        streams = min(
            _MOST_STREAMS, 1 + self._session.estimated_total_bytes_scanned // _BYTES_A_STREAM
        )
        session = _session(self.path, list(dict.fromkeys(stored.values())), streams)
        return [Stream(self.path, stream.name, stored) for stream in session.streams]


@dataclass(frozen=True)
class Stream:
    """One stream of a session, which can be read again for six hours."""

    path: str
    name: str
    stored: dict[str, str]  # Each column's name as the table spells it.

    def batches(self, convert: Converter) -> Iterator[Batch]:
        """The server's pages are small, so they are gathered into batches of the usual size."""
        pages, size = _pages(self.path, self.name), BATCH_CELLS // len(convert.request.names)
        for first in pages:
            gathered, rows = [first], len(first)
            while rows < size and (page := next(pages, None)) is not None:
                gathered.append(page)
                rows += len(page)
            table = pa.Table.from_batches(gathered)
            columns = {name: table[stored] for name, stored in self.stored.items()}
            yield convert(columns, rows, lambda _: f"a row of {self.path}")


def _name(path: str) -> tuple[str, ...]:
    if not (parts := re.fullmatch(r"(.+)[.:](\w+)\.([^./]+)", path.removeprefix(SCHEME))):
        raise InputError(f"{path} names no table; write it like bq://project.dataset.table")
    return parts.groups()


def _table(path: str) -> Any:
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    project, dataset, table = _name(path)
    credentials = AnonymousCredentials() if os.environ.get("BIGQUERY_EMULATOR_HOST") else None
    with bigquery.Client(_payer(path), credentials) as client:
        return client.get_table(bigquery.DatasetReference(project, dataset).table(table))


def _payer(path: str) -> str:
    return os.environ.get("GOOGLE_CLOUD_PROJECT") or _name(path)[0]


@functools.cache
def _reader(emulator: str | None) -> Any:
    import grpc
    from google.cloud.bigquery_storage import BigQueryReadClient

    if not emulator:
        return BigQueryReadClient()
    channel = grpc.insecure_channel(emulator, [("grpc.max_receive_message_length", -1)])
    return BigQueryReadClient(
        transport=BigQueryReadClient.get_transport_class("grpc")(channel=channel)
    )


def _client() -> Any:
    return _reader(os.environ.get("BIGQUERY_STORAGE_EMULATOR_HOST"))


def _session(path: str, columns: list[str], streams: int) -> Any:
    table = "projects/{}/datasets/{}/tables/{}".format(*_name(path))
    wanted = {"table": table, "data_format": "ARROW", "read_options": {"selected_fields": columns}}
    with _explained(path):
        return _client().create_read_session(
            parent=f"projects/{_payer(path)}", read_session=wanted, max_stream_count=streams
        )


def _pages(path: str, stream: str) -> Iterator[pa.RecordBatch]:
    with _explained(path):
        yield from (page.to_arrow() for page in _client().read_rows(stream).rows().pages)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError

    try:
        yield
    except exceptions.NotFound:
        raise InputError(f"there is no table {path}") from None
    except (GoogleAuthError, exceptions.Forbidden, exceptions.Unauthorized) as error:
        raise InputError(
            f"cannot read {path}: {str(error)[:300]}; the account needs roles/bigquery.dataViewer "
            "and roles/bigquery.readSessionUser"
        ) from None
