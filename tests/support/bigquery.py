"""BigQuery on loopback: a gRPC server built on the Storage Read API's protos, and `tables.get`."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pyarrow as pa
from google.cloud.bigquery_storage import types

from support import mock_server

PATH = "bq://my-project.traffic.days"


class _State:
    def __init__(self, resource):
        self.resource, self.sessions, self.with_an_empty_stream = resource, [], False
        self.has_expired = False
        self.page_rows = itertools.cycle([7, 11, 5, 13])  # No two reads need be paged alike.

    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        if name == "table":
            self.resource["schema"] = {
                "fields": [{"name": n, "type": "STRING"} for n in value.column_names]
            }


@contextmanager
def serving(table, monkeypatch):
    """Yields the server's state: its `table`, the table's REST `resource`, and the `sessions`."""
    reference = {"projectId": "my-project", "datasetId": "traffic", "tableId": "days"}
    resource = {"tableReference": reference, "type": "TABLE", "lastModifiedTime": "1000"}
    resource["numBytes"] = "100000000"
    state, streams = _State(resource), {}
    state.table = table

    def create(request, context):
        assert request.read_session.table == "projects/my-project/datasets/traffic/tables/days"
        assert request.read_session.data_format == types.DataFormat.ARROW
        state.sessions.append(request)
        rows = state.table.select(
            list(request.read_session.read_options.selected_fields) or state.table.column_names
        )
        if where := request.read_session.read_options.row_restriction:
            rows = rows.filter(pa.array(state.table.to_pandas().eval(where)))
        elif resource.get("requirePartitionFilter"):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a filter is required")
        size = -(-len(rows) // request.max_stream_count) or 1
        own = {f"{len(state.sessions)}/{n}": rows[n : n + size] for n in range(0, len(rows), size)}
        own = {"empty": rows[:0]} | own if own and state.with_an_empty_stream else own
        streams.update(own)
        return types.ReadSession(
            arrow_schema={"serialized_schema": rows.schema.serialize().to_pybytes()},
            streams=[{"name": name} for name in own],
        )

    def read(request, context):
        if state.has_expired:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "request failed: session expired")
        rows = streams[request.read_stream][request.offset :]
        for page in rows.to_batches(next(state.page_rows)) if len(rows) else ():
            yield types.ReadRowsResponse(
                arrow_schema={"serialized_schema": rows.schema.serialize().to_pybytes()},
                arrow_record_batch={"serialized_record_batch": page.serialize().to_pybytes()},
                row_count=len(page),
            )
            yield types.ReadRowsResponse(row_count=0)  # Such a reply only tells of progress.

    methods = {
        "CreateReadSession": grpc.unary_unary_rpc_method_handler(
            create, types.CreateReadSessionRequest.deserialize, types.ReadSession.serialize
        ),
        "ReadRows": grpc.unary_stream_rpc_method_handler(
            read, types.ReadRowsRequest.deserialize, types.ReadRowsResponse.serialize
        ),
    }
    service = grpc.method_handlers_generic_handler(
        "google.cloud.bigquery.storage.v1.BigQueryRead", methods
    )
    server = grpc.server(ThreadPoolExecutor(4), [service])
    monkeypatch.setenv(
        "BIGQUERY_STORAGE_EMULATOR_HOST", f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    )
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    server.start()
    try:
        with mock_server.serving({"GET .*/tables/days": [(200, resource)]}) as (address, _):
            monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", address)
            yield state
    finally:
        server.stop(None)
