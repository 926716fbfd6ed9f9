from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from densepack import InputError, Settings
from densepack.ingest import opening
from densepack.reading.dataset import Dataset
from densepack.reading.formats.bigquery import BigQueryTable
from densepack.reading.request import Request
from support import bigquery
from support.commands import cached_steps, read_json
from support.ingesting import ingested
from support.tables import two_kinds, waves, write_config

DATA = {"label": "kind", "columns": "t1..t12", "id": "day"}


def days(count):
    labels, values = two_kinds(count)
    readings = {f"T{n}": pa.array(cells, from_pandas=True) for n, cells in enumerate(values.T, 1)}
    return pa.table({"day": range(count), "kind": labels, "unused": ["x"] * count} | readings)


@pytest.fixture
def server(monkeypatch):
    with bigquery.serving(days(100), monkeypatch) as state:
        yield state


def test_only_the_named_columns_are_read_and_in_several_streams(server):
    found = ingested(bigquery.PATH, **DATA)
    order = found.all.columns["day"].astype(int).argsort()
    assert_array_equal(found.all.values[order], np.float32(two_kinds(100)[1]))
    for fields in (s.read_session.read_options.selected_fields for s in server.sessions):
        assert fields and "unused" not in fields
    assert len(found.record.range_rows) == 3


def test_series_with_timestamps(server):
    server.table = pa.Table.from_pandas(waves(60).tz_localize("UTC").reset_index())
    found = ingested(
        bigquery.PATH, series={"time": "time", "each": "all"}, window={"history": 3, "horizon": 1}
    )
    assert len(found.all) == 2 * 57 and found.train.columns["time"][0] == "2024-01-01T02:00:00"


def test_another_project_pays_and_a_condition_chooses_the_rows(server):
    server.resource["requirePartitionFilter"], server.with_an_empty_stream = True, True
    with pytest.raises(InputError, match=r"give one in data\.where"):
        ingested(bigquery.PATH, **DATA)
    found = ingested(bigquery.PATH, **DATA, where="day >= 60", billing_project="mine")
    assert sorted(found.all.columns["day"].astype(int)) == list(range(60, 100))
    assert server.sessions[-1].parent == "projects/mine"
    assert BigQueryTable(bigquery.PATH, Request.of(found.settings.data)).preview(0)[0] == "60"
    with pytest.raises(InputError, match="holds no rows where day < 0"):
        ingested(bigquery.PATH, **DATA, where="day < 0")


def test_numeric_columns_are_read_as_they_are_written(server):
    kind = pa.decimal128(38, 9)
    table = days(30).set_column(0, "day", pa.array(map(Decimal, ["7", "70", "0.50"] * 10), kind))
    server.table = table.set_column(3, "T1", pa.array([Decimal(-999)] * 30, kind))
    found = ingested(bigquery.PATH, **DATA, replace={"-999": 4}).all
    assert set(found.columns["day"]) == {"7", "70", "0.5"} and set(found.values[:, 0]) == {4}


def test_a_second_read_of_a_stream_gives_the_same_batches(server, monkeypatch):
    monkeypatch.setattr("densepack.reading.formats.bigquery.BATCH_CELLS", 30)
    (part,) = Dataset({"path": bigquery.PATH}, Request(numbers=("day",))).ranges
    for _ in range(2):
        assert [len(batch) for _, batch in part.batches()] == [30, 30, 30, 10]


def test_what_cannot_be_read_is_named(server):
    with pytest.raises(InputError, match="have no order"):
        ingested(bigquery.PATH, **DATA, split="order")
    with pytest.raises(InputError, match=r"there is no table bq://my-project\.traffic\.nights"):
        ingested("bq://my-project.traffic.nights", **DATA)
    server.has_expired = True
    with pytest.raises(InputError, match="session expired; a read session lasts six hours"):
        ingested(bigquery.PATH, **DATA)
    server.resource["type"] = "VIEW"
    with pytest.raises(InputError, match="is a view"):
        ingested(bigquery.PATH, **DATA)


def test_a_table_that_rows_are_streamed_into_is_never_taken_for_unchanged(server):
    data = Settings(data=DATA | {"path": bigquery.PATH}).data
    assert opening.fingerprint(opening.listing(data)) == opening.fingerprint(opening.listing(data))
    server.resource["streamingBuffer"] = {"estimatedRows": "1"}
    assert opening.fingerprint(opening.listing(data)) != opening.fingerprint(opening.listing(data))


@pytest.mark.pipeline
def test_the_cache_notices_a_changed_table(server, cli, tmp_path):
    config, root = write_config(tmp_path, data=DATA | {"path": bigquery.PATH}), tmp_path / "root"
    cli("run", config).ok()
    assert [row["day"] for row in cli("predict", root, bigquery.PATH).rows] == list(
        map(str, range(100))
    )
    cli("run", config, "--until=transform").ok()
    assert "ExampleGen" in cached_steps(root)
    server.table, server.resource["lastModifiedTime"] = days(130), "2000"
    cli("run", config, "--until=transform").ok()
    assert sum(read_json(root / "summary.json")["rows"].values()) == 130


@pytest.mark.pipeline
def test_the_daily_pipeline_takes_the_configs_condition_and_names_stale_data(server, cli, tmp_path):
    server.table = pa.Table.from_pandas(waves(200).reset_index().assign(hour=range(200)))
    data = {"path": bigquery.PATH, "label": None, "columns": None, "where": "hour < 150"}
    data |= {"series": {"time": "time", "values": "north"}, "window": {"history": 24, "horizon": 1}}
    config = write_config(tmp_path, data=data, model={"architecture": "linear"})
    cli("run", config, "--force").ok()
    out = tmp_path / "next.csv"
    daily = "run", config, "--predict", bigquery.PATH, "--out", out
    assert "not advanced" not in cli(*daily).ok().out
    again = cli(*daily).ok()
    assert "the data has not advanced" in again.out and "check the condition" in again.err
    assert "not advanced" not in cli(*daily, "--set=data.where=null").out
    assert out.read_text().splitlines()[1].startswith("2024-01-09T07:00:00")
