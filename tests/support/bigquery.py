"""BigQuery on loopback: a gRPC server built on the Storage Read API's protos, and `tables.get`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import grpc
from google.cloud.bigquery_storage import types

from support import mock_server

PATH = "bq://my-project.traffic.days"
_PAGE_ROWS = 7


@contextmanager
def serving(table, monkeypatch):
    """Yields the server's state: its `table`, the table's REST `resource`, and the `sessions`."""
    reference = {"projectId": "my-project", "datasetId": "traffic", "tableId": "days"}
    resource = {"tableReference": reference, "type": "TABLE", "lastModifiedTime": "1000"}
    state, streams = SimpleNamespace(table=table, resource=resource, sessions=[]), {}

    def create(request, _):
        assert request.read_session.table == "projects/my-project/datasets/traffic/tables/days"
        assert request.read_session.data_format == types.DataFormat.ARROW
        state.sessions.append(request)
        rows = state.table.select(
            list(request.read_session.read_options.selected_fields) or state.table.column_names
        )
        size = -(-len(rows) // request.max_stream_count)
        own = {f"{len(state.sessions)}/{n}": rows[n : n + size] for n in range(0, len(rows), size)}
        streams.update(own)
        return types.ReadSession(
            arrow_schema={"serialized_schema": rows.schema.serialize().to_pybytes()},
            streams=[{"name": name} for name in own],
            estimated_total_bytes_scanned=100_000_000,
        )

    def read(request, _):
        rows = streams[request.read_stream][request.offset :]
        for page in rows.to_batches(_PAGE_ROWS):
            yield types.ReadRowsResponse(
                arrow_schema={"serialized_schema": rows.schema.serialize().to_pybytes()},
                arrow_record_batch={"serialized_record_batch": page.serialize().to_pybytes()},
                row_count=len(page),
            )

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
