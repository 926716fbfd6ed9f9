"""`densepack fill`, and the function of that name."""

import json

import numpy as np
import pandas as pd
import pytest

import densepack_pipelines
from densepack import InputError
from support.series import hours, in_small_pieces

pytestmark = pytest.mark.filterwarnings("ignore")
WINDOW = {"history": 24, "horizon": 6}
WIDE = {"data": {"series": {"time": "time", "each": "all"}}}
LONG = {"time": "time", "key": "meter", "values": "kwh"}
TABLE = {"data": {"columns": "1..24"}}


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr("densepack.filling.imputer._TREES", 20)


def roads(days=20):
    """Each has a daily wave, a wandering level that they all share, and noise of 0.3."""
    rng = np.random.default_rng(0)
    wave = 10 * np.sin(np.arange(24 * days) * np.pi / 12)
    shared = np.convolve(rng.normal(size=24 * days), np.ones(6), "same")
    table = 50 + (wave + shared)[:, None] * [1, 1, 1, 1] + rng.normal(0, 0.3, (24 * days, 4))
    return pd.DataFrame(table, hours(24 * days).rename("time"), list("abcd"))


def as_wide(lines, column="value"):
    return lines.pivot(index="time", columns="series", values=column).to_numpy()


def test_gaps_are_filled_from_similar_series_and_the_error_is_known():
    truth = roads(40)
    hidden = np.random.default_rng(1).random(truth.shape) < 0.1
    hidden[240:264, 0] = True
    lines = densepack_pipelines.fill(WIDE, truth.mask(hidden))
    assert list(lines) == ["series", "time", "value", "value_filled"]
    assert (as_wide(lines, "value_filled") == hidden).all()
    assert (as_wide(lines)[~hidden] == truth.to_numpy()[~hidden]).all()
    error = np.abs(as_wide(lines) - truth.to_numpy())[hidden].mean()
    assert error < 0.36  # The noise alone gives 0.24, and with that of three other roads 0.28.
    said = lines.attrs["errors"]["value"]
    assert said["fill"] == pytest.approx(error, rel=0.15)
    linear = (truth.mask(hidden).interpolate() - truth).abs().to_numpy()[hidden]
    assert said["linear interpolation"] == pytest.approx(np.nanmean(linear), rel=0.15)


@pytest.mark.parametrize("cells", [1 << 19, 64])
def test_an_outage_of_every_sensor_gets_the_daily_profile(monkeypatch, cells):
    in_small_pieces(monkeypatch, cells)
    truth = roads(45)
    out = (np.arange(len(truth)) // 24 >= 10) & (np.arange(len(truth)) // 24 < 38)
    lines = densepack_pipelines.fill(WIDE, truth[~out])
    assert as_wide(lines, "value_filled").all(axis=1).tolist() == out.tolist()
    # The shared level has a mean size of 1.95, and the wave one of 6.4.
    assert np.abs(as_wide(lines) - truth.to_numpy())[out].mean() < 2.6


def test_readings_keep_every_digit_and_filled_ones_keep_within_bounds(cli, saved, tmp_path):
    values = ["250.123456789", "", "0.1", "-999", "0.30000000000000004", "-999", "7"]
    text = "".join(f"2024-01-0{day},=m,{v}\n" for day, v in enumerate(values, 1))
    saved("time,meter,kwh\n" + text + "2024-01-06,late,5\n2024-01-07,late,\n2024-01-07,none,\n")
    data = {"path": "days.csv", "series": LONG, "window": WINDOW, "missing": -999}
    config = saved(json.dumps({"data": data, "model": {"bounds": [0, 100]}}), "c.yaml")
    for _ in range(2):  # Its own output may be replaced.
        result = cli("fill", config, "--out", tmp_path / "out.csv").ok()
    lines = pd.read_csv(tmp_path / "out.csv", dtype=str).fillna("")
    own = lines[lines.meter == "'=m"]
    assert own.kwh.tolist() == [values[0], "100", "0.1", "0.2", values[4], "3.65", "7"]
    assert own.kwh_filled.tolist() == ["false", "true"] * 3 + ["false"]
    assert lines[lines.meter == "late"].kwh.tolist() == ["5", "5"]
    assert "Filled 4 gaps" in result.out and "none has no reading at all" in result.err
    assert "nothing is made up before a series' first line" in result.err


def test_an_outlier_stays_and_moves_no_filled_value():
    truth = roads()
    given = truth.copy()
    given.iloc[100:103, 0] = [1e9, np.nan, np.nan]
    filled = as_wide(densepack_pipelines.fill(WIDE, given))[100:103, 0]
    assert filled == pytest.approx([1e9, *truth["a"][101:103]], abs=1.5)


def test_a_stuck_sensor_is_replaced_only_when_asked():
    truth = roads()
    stuck = truth.copy()
    stuck.iloc[200:230, 1] = 0
    with pytest.warns(UserWarning, match="b is stuck at 0"):
        assert not densepack_pipelines.fill(WIDE, stuck).value_filled.any()
    lines = densepack_pipelines.fill(WIDE, stuck, broken=True)
    assert (as_wide(lines, "value_filled") == (stuck != truth)).all().all()
    assert np.abs(as_wide(lines) - truth.to_numpy()).max() < 2


def test_a_table_keeps_its_columns_its_index_and_its_types():
    truth = pd.DataFrame(roads(200)["a"].to_numpy().reshape(-1, 24), columns=range(1, 25))
    hidden = np.random.default_rng(1).random(truth.shape) < 0.1
    table = truth.mask(hidden).assign(kind=np.arange(200) % 2, note="x").set_index(truth.index + 7)
    found = densepack_pipelines.fill(TABLE, table)
    assert list(found) == [*table, "filled_columns"]
    pd.testing.assert_frame_equal(found[list(table)].mask(table.isna()), table)
    assert found.filled_columns.tolist() == ["|".join(map(str, truth.columns[h])) for h in hidden]
    linear = truth.mask(hidden).interpolate(axis=1, limit_direction="both")
    own, other = (np.abs(t.to_numpy()[:, :24] - truth.to_numpy())[hidden] for t in (found, linear))
    assert own.mean() < other.mean()


def test_workers_write_the_same_file(cli, saved, tmp_path):
    roads(5).mask(lambda table: table > 61).to_csv(tmp_path / "roads.csv")
    config = saved(json.dumps({"data": WIDE["data"] | {"path": "roads.csv"}}), "c.yaml")
    cli("fill", config, "--out", tmp_path / "here.csv").ok()
    cli("fill", config, "--out", tmp_path / "beam.csv", "--beam-arg=--direct_num_workers=1").ok()
    assert (tmp_path / "beam.csv").read_text() == (tmp_path / "here.csv").read_text()


@pytest.mark.parametrize("out", ["roads.csv", "notes.csv"])
def test_no_file_of_the_user_is_replaced(cli, saved, tmp_path, out):
    roads(2).to_csv(tmp_path / "roads.csv")
    before = saved("order,filled\n1,yes\n", "notes.csv").with_name(out).read_text()
    config = saved(json.dumps({"data": WIDE["data"] | {"path": "roads.csv"}}), "c.yaml")
    assert cli("fill", config, "--out", tmp_path / out).status == 2
    assert (tmp_path / out).read_text() == before


def test_a_marker_of_gaps_is_asked_about():
    marked = roads().mask(lambda table: table > 63, -999)
    table = pd.DataFrame(marked["a"].to_numpy().reshape(-1, 24), columns=range(1, 25))
    for config, data in (WIDE, marked), (TABLE, table.assign(kind=1)):
        with pytest.raises(InputError, match=r"data.missing: \[-999\]"):
            densepack_pipelines.fill(config, data)
