"""The rules by which `init` finds times and keys, and the advice that it gives."""

import holidays
import numpy as np
import pandas as pd
import pytest

from densepack import InputError
from densepack.reading.request import Request
from densepack.series import header_times
from densepack.series.holidays import Holidays
from densepack.settings.series import Series
from support.commands import started
from support.ingesting import table
from support.series import ONE, cut, grid, hours, in_small_pieces, lines, on_grid
from support.tables import INPUTS, long_form, real, waves

EXPORTS = INPUTS / "exports"


@pytest.mark.parametrize(
    ("name", "count", "span", "key", "static"),
    [
        ("years_newest_first.csv", 12, "1y, from 1994-01-01 00:00:00 to 2023-01-01", "place", ""),
        ("flagged_years.tsv", 12, "1y, from 1994-01-01 00:00:00 to 2023", "unit,place\\time", ""),
        ("months_as_columns.csv", 12, "1mo, from 2018-01-01 00:00:00 to 2023-12-01", "place", ""),
        (
            "dates_as_columns.csv",
            30,
            "1d, from 2024-03-04 00:00:00 to 2024-06-01",
            "District Land",
            "Lat Long",
        ),
        ("days_as_columns.csv", 10, "1step, from 1 to 400", "id", "product"),
        ("day_type_code.csv", 2, "1h, from 2024-03-04 00:00:00 to 2024-04-07 23:00", "", ""),
        (
            "numbered_registers.csv",
            2,
            "1d, from 2024-03-04 00:00:00 to 2024-09-19",
            "zaehlernr",
            "",
        ),
        (
            "codes_before_hours.csv",
            6,
            "1h, from 2024-03-04 00:00:00+00:00 to 2024-05-02 23",
            "station_key direction_seq",
            "",
        ),
        (
            "stations_no_header.txt",
            4,
            "5min, from 2024-03-14 00:00:00 to 2024-03-14 18:15",
            "1",
            "4 6",
        ),
        ("hours_to_24.xlsx", 1, "1h, from 2024-01-01 00:00:00 to 2024-04-29 23:00", "", ""),
        ("hour_ending.xlsx", 1, "1h, from 2024-01-01 01:00:00 to 2024-03-01 00:00", "", ""),
        ("hash_comments.txt", 1, "1d, from 2024-03-04 00:00:00 to 2024-07-31", "gauge", ""),
        ("stacked_header.csv", 9, "1h, from 2024-03-14 00:00:00 to 2024-04-07 23:00", "", ""),
    ],
)
def test_an_export_has_its_series_and_its_times(cli, tmp_path, name, count, span, key, static):
    config, said = started(cli, tmp_path, EXPORTS / name)
    series = config.data.series
    assert (" ".join(series.key), " ".join(series.static)) == (key, static)
    assert f"Series: {count}," in said and f"Grid: every {span}" in said
    assert set(config.data.missing) <= {":"}
    assert "Absent: 0 of" in said or name in ("flagged_years.tsv", "stacked_header.csv")


def test_years_that_run_newest_first_are_read_in_the_order_of_time():
    readings = grid(EXPORTS / "years_newest_first.csv", {"key": "place", "across": "all"}).readings
    assert readings["P0"].iloc[[0, -1]].to_dict() == pytest.approx(
        {"1994-01-01T00:00:00": 12.3, "2023-01-01T00:00:00": 98.1}
    )


def test_a_flag_is_taken_off_its_number(saved):
    path = saved("place,2020,2021,2022,2023\na,1,2.5 ep,: c,4 p\n")
    series = {"key": "place", "across": "all"}
    assert cut(path, series, 3, 1, flags="cep", missing=":").eval.values[0, :2].tolist() == [1, 2.5]
    with pytest.raises(InputError, match=r"if ep is only a remark, add it to data.flags"):
        cut(path, series, flags="p")


@pytest.mark.parametrize(
    ("names", "start", "every"),
    [
        (["Mar 2024", "Feb 2024", "Jan 2024", "Dec 2023"], "2023-12-01", "1mo"),
        (["2023Q4", "2024Q1", "2024Q2", "2024Q3"], "2023-10-01", "1q"),
        (["1990 [YR1990]", "1991 [YR1991]", "1992 [YR1992]", "1993 [YR1993]"], "1990-01-01", "1y"),
        (["29.01.2024", "05.02.2024", "12.02.2024", "19.02.2024"], "2024-01-29", "1w"),
        ([f"d_{n}" for n in range(1500, 2100)], "1500", "1step"),
    ],
)
def test_names_that_are_times(names, start, every):
    assert header_times.find(["place", *names])[1:3] == (start, every)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1/1/2024", "2/1/2024", "3/1/2024", "4/1/2024"], "the day or the month first"),
        (["2019", "2020", "2022", "2023", "2024"], "not evenly spaced"),
    ],
)
def test_names_that_leave_the_times_open(names, message):
    with pytest.raises(InputError, match=message):
        header_times.find(names)


def test_real_tourism_has_304_series_in_their_states(cli, tmp_path):
    config, said = started(cli, tmp_path, real("tourism/australia_tourism.csv"))
    assert (config.data.series.key, config.data.series.static) == (
        ("Region", "Purpose"),
        ("State",),
    )
    assert "Series: 304," in said


def test_a_key_is_found_where_the_first_lines_show_one_series_and_a_flag_is_no_part(
    cli, tmp_path, saved
):
    keys = [("x", "1"), ("x", "2"), ("y", "1")]
    parts = [
        waves(400, ["flow"], n).assign(a=a, b=b, lanes=n % 2 + 2) for n, (a, b) in enumerate(keys)
    ]
    frame = pd.concat(parts).assign(sky=np.resize(["sun", "fog", "fog"], 1200))
    frame = pd.concat([frame, frame[:3].assign(sky="hail")])
    series = started(cli, tmp_path, saved(frame.to_csv()))[0].data.series
    assert (series.key, series.static, series.values) == (("a", "b"), ("lanes",), ("flow",))


def test_sensors_that_report_in_turn_stay_apart(cli, tmp_path, saved):
    frame = waves(400, ["flow"]).assign(sensor=np.resize(["a", "b"], 400))
    series = started(cli, tmp_path, saved(frame.to_csv()))[0].data.series
    assert (series.key, series.every) == (("sensor",), "2h")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (lambda frame: frame.assign(sensor="").to_csv(), "the key column sensor is blank"),
        (lambda frame: f"```csv\n{frame.to_csv()}```\n", "inside a Markdown fence"),
        (lambda frame: frame.to_csv() + "Total,,9999\n", "'Total' is not a clear date"),
        (
            lambda frame: frame.set_axis(45292 + np.arange(200) % 100).to_csv(index_label="date"),
            "45292 may be a spreadsheet's count of days",
        ),
    ],
)
def test_the_cause_is_named(cli, tmp_path, saved, changed, message):
    result = cli("init", saved(changed(long_form(waves(100)))), "-o", tmp_path / "c.yaml")
    said = " ".join(result.err.split())
    assert result.status == 2 and message in said and "aggregate" not in said


@pytest.mark.parametrize(
    ("place", "digits", "below"), [(0, 2, []), (30, 0, []), (30, 2, ["mean,9.5,19.5,29.5"])]
)
def test_a_row_of_totals_is_refused_wherever_it_stands(saved, place, digits, below):
    values = np.random.default_rng(0).normal([10, 20, 30], 1, (30, 3)).round(2)
    rows = [f"{n % 2},{a},{b},{c}" for n, (a, b, c) in enumerate(values)]
    rows.insert(place, "Total," + ",".join(map(str, values.sum(axis=0).round(digits))))
    with pytest.raises(InputError, match=f"line {place + 2} holds the totals"):
        table(saved("\n".join(["kind,a,b,c", *rows, *below])), columns=["a", "b", "c"])


def test_rows_of_unequal_length_end_in_gaps(saved):
    text = (
        "@problemName x\n@equalLength false\n@classLabel true a b\n@data\n1,2:a\n3,4,5,6:b\n7,8:a\n"
    )
    rows = table(saved(text, "x.ts"), label="label", columns="dim_0").all
    assert np.nan_to_num(rows.values).tolist() == [[1, 2, 0, 0], [3, 4, 5, 6], [7, 8, 0, 0]]


@pytest.mark.parametrize(("flags", "horizon"), [([], 9), (["--horizon=3"], 3)])
def test_a_tsf_file_gives_its_horizon(cli, tmp_path, saved, flags, horizon):
    readings = ",".join(map(str, waves(80)["north"]))
    text = f"@attribute series_name string\n@horizon 9\n@data\na:{readings}\nb:{readings}\n"
    assert started(cli, tmp_path, saved(text, "x.tsf"), *flags)[0].data.horizon == horizon


def test_a_running_total_is_offered_its_differences(cli, tmp_path, saved):
    used = waves(200)["north"].to_numpy()
    path = saved(lines(hours(200), (123_456_789 + used.cumsum()).round(2)))
    assert "set data.series.differences: [value]" in started(cli, tmp_path, path)[1]
    assert (
        "differences"
        not in cli("check", tmp_path / "new.yaml", "--set=data.series.differences=[value]").ok().err
    )
    assert list(on_grid(path, differences="value").values()) == pytest.approx(used[1:], abs=1e-4)


@pytest.mark.parametrize("cells", [2, 1 << 19])
def test_a_reset_or_a_gap_in_a_running_total_gives_no_difference(saved, monkeypatch, cells):
    in_small_pieces(monkeypatch, cells)
    path = saved(lines(hours(8), [5, 7, 10, "", 20, 21, 1, 5]))
    rises = grid(path, differences="all").readings["value"].sort_index().fillna(-1)
    assert rises.tolist() == [-1, 2, 3, -1, -1, 1, -1, 4]


def test_holidays_are_suggested_and_go_with_a_horizon(cli, tmp_path):
    path = real("madrid/public-transport-madrid.csv")
    assert "set data.series.holidays" in started(cli, tmp_path, path)[1]
    (tmp_path / "new.yaml").unlink()
    flags = "--set=data.window.horizon=7", "--set=data.series.holidays=ES-MD"
    config, said = started(cli, tmp_path, path, *flags)
    assert config.data.horizon == 7 and "Holidays:" not in said


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("GB", "as in GB-"),
        ("CH", "as in CH-"),
        ("CA", "as in CA-"),
        ("UA", "2024; if there were days off"),
    ],
)
def test_what_the_holidays_leave_out_is_named(place, text):
    assert any(text in warning for warning in Holidays.of(place).warnings(range(2021, 2025)))


def test_a_model_keeps_the_dates_of_its_holidays(saved, monkeypatch):
    path = saved(lines(pd.date_range("2024-12-01", "2024-12-24")))
    stored = cut(path, ONE | {"holidays": "GB-ENG"}).record.holidays
    monkeypatch.setattr(holidays, "country_holidays", lambda *_: {})
    days = Holidays.of("GB-ENG").spans(range(2030, 2031), stored)[:, 0].astype("M8[ms]")
    assert np.datetime64("2030-12-25") in days


def test_a_model_reads_the_later_columns_of_a_new_file(saved):
    path = saved("place,2025,2024,2023,2022,2021,2020,2019\na,7,6,5,4,3,2,1\n")
    trained = Series(key="place", across="2020..2023", start="2020-01-01", every="1y")
    found = header_times.spelled_out(trained, str(path), Request(), is_trained=True)
    assert (found.across, found.start) == (("2020..2025",), "2020-01-01")
