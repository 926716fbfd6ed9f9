"""`init` and `check` on readings as other programs export them."""

from datetime import datetime, time

import openpyxl
import pandas as pd
import pytest

from densepack import InputError
from support.commands import started
from support.series import ONE, grid, on_grid
from support.tables import INPUTS, long_form, real, waves


@pytest.mark.parametrize(
    ("name", "series", "every", "said"),
    [
        ("annotated.csv", 4, "10min", "Series' key: _field, room. Readings: _value."),
        ("clock_shifts.csv", 1, "5min", "Times: irregular, so every: 5min and aggregate: mean"),
        ("future_rows.csv", 1, "1h", "Readings: y."),
        ("header_with_a_note.csv", 1, "1h", "zone|north in the header was skipped as a note"),
        ("hour_ending.csv", 1, "1h", "Absent: 0 of 6,097"),
        ("minus_200.csv", 3, "1h", "so the config has data.missing: [-200]"),
        (
            "months.csv",
            1,
            "1mo",
            "from 2005-01-01 00:00:00 to 2019-12-01 00:00:00 Absent: 0 of 180",
        ),
        ("open_hours.csv", 1, "1h", "never have a reading, so they get no forecast"),
        ("place_above_table.csv", 2, "1h", "Time: time."),
        ("regions.csv", 3, "1h", "Series' key: region."),
        ("repeated_hours.csv", 2, "1h", "Readings: temp, cars. Left out: feast, sky."),
        ("repeats_hide_gaps.csv", 1, "1h", "Absent: 100 of 1,000"),
        ("row_names_with_commas.csv", 2, "1min", "Time: date. Readings: light, air."),
        ("series_in_rows.csv", 8, "1step", "from 1 to 300"),
        ("skipped_hour_kept.csv", 1, "1h", "Absent: 0 of 961"),
        ("state_changes.csv", 2, "15min", "the readings hold unavailable, unknown"),
        ("step_numbers.csv", 3, "1step", "from 1 to 400"),
        ("time_in_parts.csv", 6, "1h", "Time: year, month, day, hour. Readings: dust, warmth,"),
        ("time_spans.csv", 1, "15min", "from 2024-01-01 00:00:00 to 2024-01-16 14:45:00"),
        ("traffic_and_weather.csv", 5, "1h", "Time: date_time."),
        ("units_in_cells.csv", 1, "1h", "Units, which are taken off the numbers: °C."),
        ("weekly_tsf.tsf", 5, "1w", "from 2020-01-02"),
        ("weeks_on_two_days.csv", 3, "1w", "of 48"),
    ],
)
def test_an_export_needs_one_init_or_the_flags_that_it_gives(
    cli, tmp_path, name, series, every, said
):
    config, output = started(cli, tmp_path, INPUTS / "series" / name)
    assert (config.model.task, config.data.series.every) == ("forecast", every)
    assert f"Series: {series}," in output and said in output


@pytest.mark.parametrize("name", ["TravelTime_387", "occupancy_6005", "speed_7578"])
def test_real_road_detectors_are_aggregated(cli, tmp_path, name):
    assert started(cli, tmp_path, real(f"nab/{name}.csv"))[0].data.series.aggregate == "mean"


def test_real_bike_rentals_have_no_series_of_row_numbers_or_years(cli, tmp_path):
    series = started(cli, tmp_path, real("bikes/hour.csv"))[0].data.series
    assert series.time == ("dteday", "hr") and "cnt" in series.each
    assert not {"instant", "yr", "mnth", "season", "weekday"} & set(series.each)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_rooms_with_times_of_their_own_are_not_averaged_together(cli, tmp_path, saved, is_sorted):
    lines = long_form(waves(400)).rename(columns={"sensor": "room"})
    lines.index += pd.to_timedelta(pd.RangeIndex(800) ** 2 % 3557, "s")
    lines = lines.rename_axis("time")
    config, _ = started(cli, tmp_path, saved((lines if is_sorted else lines.sort_index()).to_csv()))
    assert (config.data.series.key, config.data.series.aggregate) == (("room",), "mean")


def test_a_unit_is_named_as_the_cause_and_another_is_refused(cli, tmp_path, saved):
    path = saved(waves(200, ["value"]).applymap("{} W".format).to_csv())
    with pytest.raises(InputError, match=r"holds a unit; to read it, set data.units: {value: 'W'}"):
        grid(path)
    started(cli, tmp_path, path)
    saved(path.read_text() + "2024-01-09 08:00:00,1.2 kW\n")
    assert "'1.2 kW' is not a number in W" in " ".join(
        cli("check", tmp_path / "new.yaml").err.split()
    )


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_and_excels_own_times(cli, tmp_path):
    rows = [[datetime(2024, 1, 1 + n // 24), time(n % 24), 1.234 + n] for n in range(240)]
    path = workbook(tmp_path / "a.xlsx", Loft=[["Readings"], [], ["date", "time", "value"], *rows])
    found = on_grid(path, time=["date", "time"])
    assert list(found.values()) == pytest.approx([row[2] for row in rows])
    assert list(found)[25] == "2024-01-02T01:00:00"
    assert started(cli, tmp_path, path)[0].data.series.time == ("date", "time")
    for mark in "data.decimal=,", "data.delimiter=;", "data.encoding=utf-16":
        assert "from 1.234 to" in cli("check", tmp_path / "new.yaml", "--set", mark).ok().out


def test_of_several_sheets_one_has_to_be_chosen(cli, tmp_path, saved):
    rows = [["time", "value"], *waves(200, ["value"]).itertuples()]
    path = workbook(tmp_path / "a.xlsx", Notes=[["by hand"]], Loft=rows)
    assert "choose one" in cli("init", path, "-o", tmp_path / "new.yaml").err
    cli("init", path, "-o", tmp_path / "new.yaml", "--set=data.sheet=loft").ok()
    with pytest.raises(InputError, match=r"no sound .xlsx workbook"):
        grid(saved(path.read_bytes()[:2000], "cut.xlsx"))


def test_a_tsf_file_with_and_without_times(saved):
    tags = "# A remark\n@relation A\n@attribute series_name string\n{}@frequency quarterly\n@data\n"
    series, dated = ONE | {"key": "series_name"}, tags.format("@attribute start_timestamp date\n")
    found = on_grid(saved(dated + "T1:1999-10-01 00-00-00:1,?,3,4\n"), series)
    assert found == {"1999-10-01T00:00:00": 1, "2000-04-01T00:00:00": 3, "2000-07-01T00:00:00": 4}
    assert on_grid(saved(tags.format("") + "T1:5,6\n"), series) == {"1": 5, "2": 6}
    with pytest.raises(InputError, match="line 8: 1 attributes where 2 are due"):
        grid(saved(dated + "T1:1999-10-01 00-00-00:1\nT2:1,2\n"), series)


DAYS = pd.date_range("2019-12-30", periods=400)
MONTHS = pd.date_range("2000-01-01", periods=240, freq="MS")


def in_rows(names):
    return pd.DataFrame(
        waves(len(names), list("abc")).T.to_numpy(), list("abc"), names
    ).rename_axis("place")


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (in_rows(DAYS.strftime("%m/%d/%y")), "every 1d, from 2019-12-30 00:00:00 to 2021-02-01"),
        (in_rows(range(1960, 2024)), "every 1y, from 1960-01-01 00:00:00 to 2023-01-01"),
        (
            pd.DataFrame(
                waves(240)["north"].to_numpy().reshape(20, 12),
                MONTHS.year[::12].rename("Year"),
                MONTHS[:12].strftime("%b"),
            ),
            "every 1mo, from 2000-01-01 00:00:00 to 2019-12-01",
        ),
        (
            waves(240).set_index(
                [MONTHS.year.rename("Year"), MONTHS.strftime("M%m").rename("Period")]
            ),
            "every 1mo, from 2000-01-01 00:00:00 to 2019-12-01",
        ),
        (
            waves(400).set_index([DAYS.year.rename("YEAR"), DAYS.dayofyear.rename("DOY")]),
            "every 1d, from 2019-12-30 00:00:00 to 2021-02-01",
        ),
        (
            waves(58).set_index(
                pd.MultiIndex.from_frame(DAYS[::7].isocalendar()[["year", "week"]])
            ),
            "every 1w, from 2019-12-30 00:00:00 to 2021-02-01",
        ),
    ],
)
def test_times_in_the_header_or_in_parts_of_a_year(cli, tmp_path, saved, frame, said):
    assert said in started(cli, tmp_path, saved(frame.to_csv()))[1]


def test_dollars_with_a_sign_and_grouped_thousands(cli, tmp_path, saved):
    amounts = [f"{'-' * (n < 0)}${abs(n):,.2f}" for n in range(-2000, 2000, 10)]
    path = saved(pd.DataFrame({"date": DAYS, "profit": amounts}).to_csv(index=False))
    assert "Values: from -2000 to" in started(cli, tmp_path, path)[1]
