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
from densepack.core.names import column_of
from densepack.core.storage.base import Status
from densepack.reading.cells import Converter
from densepack.reading.formats.base import PREVIEW_ROWS, Table, as_text
from densepack.reading.heading import Heading
from densepack.reading.request import BATCH_CELLS, Batch, EmptyFile, Request

SCHEME = "bq://"
_REMEDIES = {  # By a word of BigQuery's own message.
    "expired": "; a read session lasts six hours, so run again, on fewer rows or more workers",
    "filter": "; if it needs a filter on its partitions, give one in data.where",
}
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
        with _explained(path):
            table = _table(path)
        self._stored, self._bytes = [field.name for field in table.schema], table.num_bytes or 0
        self._request, self.heading = request, Heading(self._stored)
        if request.format.where:
            self.notes = [f"only the rows where {request.format.where} are read"]

    @functools.cached_property
    def _first_rows(self) -> dict[str, pa.Array]:
        named = {p for name in self._request.names for p in self.heading.find(column_of(name))}
        columns = [self._stored[place] for place in sorted(named)]
        pages = (page for name in self._streams(columns, 1) for page in _pages(self.path, name))
        if (first := next(pages, None)) is None:
            raise EmptyFile(f"{self.path} holds no rows")
        return dict(zip(first.schema.names, first[:PREVIEW_ROWS].columns, strict=True))

    def preview(self, column: int) -> list[str]:
        """The request's columns are fetched, or all of them if it names none."""
        cells = self._first_rows.get(self._stored[column])
        return [] if cells is None else as_text(cells)

    def ranges(self, request: Request) -> list["Stream"]:
        stored = {n: self._stored[i] for n, i in self.heading.locate(request, self.path).items()}
        columns = list(dict.fromkeys(stored.values()))
        size = self._bytes * len(columns) // len(self._stored)
        names = self._streams(columns, min(_MOST_STREAMS, 1 + size // _BYTES_A_STREAM))
        return [Stream(self.path, name, stored) for name in names]

    def _streams(self, columns: list[str], most: int) -> list[str]:
        """Opens a read session."""
        form, table = (
            self._request.format,
            "projects/{}/datasets/{}/tables/{}".format(*_name(self.path)),
        )
        options = {"selected_fields": columns, "row_restriction": form.where or ""}
        with _explained(self.path):
            session = _client().create_read_session(
                parent=f"projects/{form.billing_project or _payer(self.path)}",
                read_session={"table": table, "data_format": "ARROW", "read_options": options},
                max_stream_count=most,
            )
        if not session.streams:
            raise EmptyFile(f"{self.path} holds no rows{f' where {form.where}' * bool(form.where)}")
        return [stream.name for stream in session.streams]


@dataclass(frozen=True)
class Stream:
    """One stream of a session, which can be read again for six hours."""

    path: str
    name: str
    stored: dict[str, str]  # Each column's name as the table spells it.

    def batches(self, convert: Converter) -> Iterator[Batch]:
        for table in self._tables(max(1, BATCH_CELLS // len(convert.request.names))):
            columns = {name: table[stored] for name, stored in self.stored.items()}
            yield convert(columns, len(table), lambda _: f"a row of {self.path}")

    def _tables(self, size: int) -> Iterator[pa.Table]:
        """The pages differ from one try to the next, and so must not decide where a batch ends."""
        waiting, rows = list[pa.RecordBatch](), 0
        for page in _pages(self.path, self.name):
            waiting.append(page)
            rows += len(page)
            while rows >= size:
                yield (table := pa.Table.from_batches(waiting))[:size]
                waiting, rows = table[size:].to_batches(), rows - size
        if rows:
            yield pa.Table.from_batches(waiting)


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


def _pages(path: str, stream: str) -> Iterator[pa.RecordBatch]:
    with _explained(path):
        pages = _client().read_rows(stream).rows().pages
        yield from (page.to_arrow() for page in pages if page.num_items)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError

    try:
        yield
    except exceptions.NotFound:
        raise InputError(f"there is no table {path}") from None
    except exceptions.BadRequest as error:
        remedies = (remedy for word, remedy in _REMEDIES.items() if word in str(error).lower())
        raise InputError(f"cannot read {path}: {str(error)[:300]}{next(remedies, '')}") from None
    except (GoogleAuthError, exceptions.Forbidden, exceptions.Unauthorized) as error:
        raise InputError(
            f"cannot read {path}: {str(error)[:300]}; the account needs roles/bigquery.dataViewer "
            "on the table, and roles/bigquery.readSessionUser on data.billing_project"
        ) from None
