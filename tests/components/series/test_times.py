"""The times of readings, in their spellings and zones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from densepack import InputError
from support.ingesting import ingested
from support.series import ONE, cut, hours, lines, listed, on_grid

NAN = np.nan


@pytest.mark.parametrize("start", ["2024-04-06", "2024-10-05"])
def test_over_a_change_of_the_clocks_every_reading_is_used_once(saved, start):
    zone = "Australia/Melbourne"
    path = saved(lines(pd.date_range(start, periods=70, freq="60min", tz=zone).tz_localize(None)))
    found = cut(path, ONE | {"timezone": zone}, horizon=1)
    assert found.all.values.tolist() == [[n, n + 1, n + 2] for n in range(1, 68)]
    labels = {"path": str(saved(f"day\n{start}\n", "games.csv")), "time": "day", "default": "none"}
    days = ingested(
        path, series=ONE | {"timezone": zone}, window="day", label="game", labels=labels
    )
    assert days.all.values.shape == (3, 24)
    if start == "2024-04-06":  # Two readings share 02:00, and the day takes their mean.
        assert days.all.values[1, 1:4].tolist() == [26, 27.5, 29]
        with pytest.raises(InputError, match=r"set data\.series\.timezone"):
            cut(path)
    else:
        assert_array_equal(days.all.values[1, 1:4], [26, NAN, 27])
        assert "set data.series.timezone" in cut(path).record.warnings[0]


TIMES = hours(30, "2024-01-13")
SPELLINGS = {
    "a few seconds off": TIMES + pd.to_timedelta(np.arange(30) * 7 % 11 - 5, "s"),
    "epoch seconds": TIMES.astype("int64") // 10**9,
    "epoch milliseconds": TIMES.astype("int64") // 10**6,
    "an offset": TIMES.strftime("%Y-%m-%dT%H:%M:%S+10:00"),
    "24:00": [t.replace("14 00:", "13 24:") for t in TIMES.strftime("%Y-%m-%d %H:%M")],
    "day first": TIMES.strftime("%d/%m/%Y %H:%M"),
    "a clock of twelve hours": TIMES.strftime("%m/%d/%Y %I:%M %p"),
    "a month's name": TIMES.strftime("%d %b %Y %H:%M"),
    "all digits": TIMES.strftime("%Y%m%d%H%M"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_the_times_lands_on_the_same_grid(saved, spelling):
    assert listed(cut(saved(lines(SPELLINGS[spelling]))).all) == listed(
        cut(saved(lines(TIMES))).all
    )


def test_a_date_and_a_time_in_two_columns(saved):
    apart = "time,clock,value\n" + lines(TIMES.strftime("%d.%m.%Y,%H:%M")).partition("\n")[2]
    found = cut(saved(apart), {"time": ["time", "clock"], "values": "value"})
    assert listed(found.all) == listed(cut(saved(lines(TIMES))).all)


def test_ambiguous_dates_ask_for_their_format_unless_a_later_line_settles_it(saved):
    days = pd.date_range("2016-03-01", periods=14).strftime("%d/%m/%Y")
    with pytest.raises(InputError, match=r"set data\.series\.date_format"):
        cut(saved(lines(days[:12])))
    for count, series in (12, ONE | {"date_format": "%d/%m/%Y"}), (14, ONE):
        assert (
            cut(saved(lines(days[:count])), series)
            .train.columns["time"][0]
            .startswith("2016-03-03")
        )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1970-01-01 00:00:00,5", r"line 32: the time 1970-01-01 00:00:00 lies 19,735 days"),
        ("2024-01-13 05:30:00,5", r"line 32: the time .* is not on the grid"),
        (",5", "line 32: the time is blank"),
        (f"2024-01-13 00:{10**35},5", "line 32, column time: .* is not a clear date"),
    ],
)
def test_a_wrong_time_is_named(saved, line, message):
    with pytest.raises(InputError, match=message):
        cut(saved(lines(TIMES) + line))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%HZ",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y%m%dT%H%M%SZ",
        "%a %b %d %Y %H:%M:%S GMT+0000 (UTC)",
    ],
)
def test_an_offset_counts_in_any_spelling(saved, form):
    found = cut(saved(lines(TIMES.strftime(form))), ONE | {"timezone": "Asia/Tokyo"})
    assert found.train.columns["time"][0] == "2024-01-13T11:00:00"


def test_parquet_times_keep_their_zone_and_pandas_index_can_be_named(tmp_path):
    frame = pd.DataFrame({"value": range(1, 31)}, TIMES.tz_localize("Australia/Sydney"))
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    for name in "a.parquet", "a.csv":
        found = cut(tmp_path / name, {"time": "row_name", "each": "all"})
        assert found.train.columns["row_name"][0] == "2024-01-13T02:00:00"


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("time,month,day,hour", "%Y,%-m,%-d,%-H"),
        ("time,clock", "%Y-%m-%d,1899-12-31 %H:%M:%S"),
        ("time,clock", "%Y-%m-%d,%H:00-%H:59"),
    ],
)
def test_a_time_in_parts(saved, header, form):
    apart = lines(TIMES.strftime(form)).replace("time", header)
    found = cut(saved(apart), {"time": header.split(","), "values": "value"})
    assert listed(found.all) == listed(cut(saved(lines(TIMES))).all)


def test_offsets_are_compared_over_all_the_files(saved, tmp_path):
    saved(lines(TIMES.strftime("%Y-%m-%dT%H:%M+01:00")), "1.csv")
    saved(lines(hours(30, "2024-01-15").strftime("%Y-%m-%dT%H:%M+02:00")), "2.csv")
    assert "several offsets" in cut(tmp_path).record.warnings[0]
    saved(lines(TIMES), "1.csv")
    with pytest.raises(InputError, match="lack an offset in some lines"):
        cut(tmp_path)


def test_sparks_times_are_instants(tmp_path):
    frame = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=4, freq="60min"), "value": 1})
    frame.to_parquet(path := tmp_path / "spark.parquet", use_deprecated_int96_timestamps=True)
    assert next(iter(on_grid(path, timezone="Asia/Tokyo"))) == "2024-01-01T09:00:00+09:00"
