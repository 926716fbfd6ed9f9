"""From readings in time to windows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from densepack import InputError
from densepack.framings import window
from densepack.series import tiles
from support.ingesting import ingested
from support.series import ONE, lines
from support.tables import waves

NAN = np.nan
LONG = {"time": "time", "key": "series", "values": "value"}


def cut(path, series=ONE, history=3, horizon=2, at=None, **data):
    sizes = {"history": history, "horizon": horizon}
    return ingested(path, series=series, window=sizes, split={"at": at}, **data)


def listed(rows):
    """Returns each window's series, origin, history and targets, in order."""
    keys = rows.columns.get("series", [""] * len(rows))
    table = np.nan_to_num(np.column_stack([rows.values, rows.columns["value_next"]]), nan=-1)
    return sorted(zip(keys, rows.columns["time"], table.tolist(), strict=True))


def hours(count, start="2024-01-01"):
    return pd.date_range(start, periods=count, freq="60min")


def test_one_to_ten_split_at_the_seventh(saved):
    found = cut(saved(lines(hours(10))), at="2024-01-01 06:00")
    assert found.train.values.tolist() == [[1, 2, 3], [2, 3, 4]]
    assert found.train.columns["value_next"].tolist() == [[4, 5], [5, 6]]
    assert found.eval.columns["value_next"].tolist() == [[7, 8], [8, 9], [9, 10]]
    assert found.eval.values[0].tolist() == [4, 5, 6]


def test_every_form_order_and_number_of_files_gives_the_same_windows(saved, tmp_path):
    wide = waves(96)
    wide.iloc[[5, 40], 0] = NAN
    long = wide.melt(var_name="series", ignore_index=False).dropna().sample(frac=1, random_state=0)
    days = pd.concat(
        pd.DataFrame(wide[name].to_numpy().reshape(4, 24))
        .add_prefix("V")
        .assign(time=wide.index[::24], series=name)
        for name in wide
    )
    for number in range(3):
        saved(long[number::3].to_csv(), f"parts/{number}.csv")
    wide.reset_index().to_parquet(tmp_path / "wide.parquet")
    forms = [
        (saved(long.to_csv(), "long.csv"), LONG),
        (tmp_path / "parts", LONG),
        (
            saved(wide[::-1].to_csv(sep=";", decimal=","), "wide.csv"),
            {"time": "TIME", "each": "all"},
        ),
        (tmp_path / "wide.parquet", {"time": "time", "each": ["north", "south"]}),
        (
            saved(wide.to_csv(index=False, na_rep="NA"), "bare.csv"),
            {"start": "2024-01-01", "every": "1h", "each": "all"},
        ),
        (
            saved(days.to_csv(index=False), "days.csv"),
            {"time": "time", "key": "series", "across": "V0..V23"},
        ),
    ]
    found = []
    for path, series in forms:
        result = cut(path, series)
        for rows in result.train, result.eval:
            rows.columns["time"] = rows.columns[series.get("time", "time")]
        found.append((listed(result.train), listed(result.eval)))
    assert all(other == found[0] for other in found)
    assert sum(map(len, found[0])) == 2 * (96 - 4 - 1)


@settings(max_examples=60)
@given(
    present=st.lists(st.lists(st.booleans(), min_size=30, max_size=30), min_size=1, max_size=3),
    history=st.integers(1, 6),
    horizon=st.integers(1, 4),
    tile=st.sampled_from([8, 1 << 19]),
)
def test_any_gaps_give_the_windows_of_a_plain_loop(
    tmp_path_factory, present, history, horizon, tile
):
    grid = np.where(present, np.arange(30.0) + 100 * np.arange(len(present))[:, None], NAN)
    grid[0, [0, -1]] = 7
    wide = pd.DataFrame(grid.T, hours(30).rename("time")).add_prefix("s")
    path = tmp_path_factory.mktemp("gaps") / "long.csv"
    wide.melt(var_name="series", ignore_index=False).dropna().to_csv(path)
    expected = {"train": [], "eval": []}
    for name, column in wide.items():
        seen = np.flatnonzero(column.notna())
        for origin in range(seen[0] + history - 1, seen[-1] - horizon + 1) if seen.size else ():
            cells = column.to_numpy()[origin + 1 - history : origin + 1 + horizon]
            split = "train" if origin + horizon < 20 else "eval" if origin >= 19 else None
            if (
                split
                and not np.isnan(cells[:history]).all()
                and not np.isnan(cells[history:]).all()
            ):
                expected[split].append(
                    (name, wide.index[origin].isoformat(), np.nan_to_num(cells, nan=-1).tolist())
                )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "TILE_CELLS", tile)
        found = cut(path, LONG | {"every": "1h"}, history, horizon, "2024-01-01 20:00")
    for split, due in expected.items():
        assert (listed(getattr(found, split)) if hasattr(found, split) else []) == due


def test_windows_and_series_that_are_left_out_are_counted(saved):
    wide = waves(120).assign(brief=[1.0] * 4 + [NAN] * 116)
    wide.iloc[24:48, 0] = NAN
    path = saved(wide.melt(var_name="series", ignore_index=False).dropna().to_csv())
    assert cut(path, LONG).record.warnings == [
        "1 series are shorter than a window, and are padded with gaps: brief",
        "22 windows have no reading in their history, and are left out",
        "3 windows have no reading to predict, and are left out",
        "brief is silent from 2024-01-01 04:00:00 to 2024-01-05 23:00:00",
        "north is silent from 2024-01-02 00:00:00 to 2024-01-02 23:00:00",
    ]


def test_a_time_given_twice_counts_once_or_names_both_lines(saved):
    clean = lines(hours(10))
    found = cut(saved(clean + "2024-01-01 02:00:00,3\n"), at="2024-01-01 06:00")
    assert listed(found.all) == listed(cut(saved(clean, "clean.csv"), at="2024-01-01 06:00").all)
    assert "1 readings were given twice with the same value, and count once" in found.record.notes
    with pytest.raises(
        InputError, match=r"line 4 and .* line 12 give different values for 2024-01-01 02:00"
    ):
        cut(saved(clean + "2024-01-01 02:00:00,99\n"))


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


def test_long_data_gets_a_stride_and_says_so(saved, monkeypatch):
    monkeypatch.setattr(window, "MOST_WINDOWS", 100)
    found = cut(saved(lines(hours(1500))))
    assert (
        len(found.train) <= 100 and len({time[11:] for time in found.train.columns["time"]}) == 24
    )
    assert any("one train window in 11 is used" in note for note in found.record.notes)


def test_the_seasonal_guess_reads_only_what_came_before_the_origin(saved):
    rows = cut(saved(lines(hours(200))), horizon=30).eval
    origin = rows.values[0, -1]
    assert (rows.columns["densepack_day_value"][0] - origin).tolist() == [
        *range(-23, 1),
        *range(-23, -17),
    ]


def test_a_days_label_comes_from_a_column_or_from_another_file(saved):
    long = waves(72).melt(var_name="series", ignore_index=False)
    long["kind"] = np.where(long.index.day == 2, "busy", "calm")
    days = {"series": LONG, "window": "day", "label": "kind"}
    found = ingested(saved(long.to_csv()), **days)
    assert list(found.train.columns["kind"]) == ["calm", "busy"] * 2
    assert_array_equal(found.eval.values[1], np.float32(waves(72)["south"][48:]))

    labels = {"path": str(saved("Date;Series;kind\n2 Jan 2024;SOUTH;game\n", "games.csv"))}
    found = ingested(
        saved(long.to_csv()), **days, labels=labels | {"time": "date", "default": "none"}
    )
    assert list(found.train.columns["kind"]) == ["none", "none", "none", "game"]

    long.iloc[5, -1] = "busy"
    with pytest.raises(InputError, match="both 'calm' and 'busy' on 2024-01-01, north"):
        ingested(saved(long.to_csv()), **days)


@pytest.mark.parametrize(
    ("names", "hours_of_day"),
    [
        ("06:00,07:00,16:00", [6, 7, 16]),
        ("01:00,02:00,03:00", [0, 1, 2]),
        ("06:00-07:00,07:00-08:00,08:00-09:00", [6, 7, 8]),
    ],
)
def test_clock_times_in_the_day_forms_header_place_its_readings(saved, names, hours_of_day):
    path = saved(f"time,kind,{names}\n2024-01-01,a,1,2,3\n2024-01-02,b,4,5,6\n")
    days = ingested(
        path, series={"time": "time", "across": names.split(",")}, window="day", label="kind"
    )
    assert np.flatnonzero(~np.isnan(days.all.values[0])).tolist() == hours_of_day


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


def test_a_file_of_labels_that_fits_no_series_is_warned_of(saved):
    path = saved(waves(72, ["0412", "0413"]).melt(var_name="series", ignore_index=False).to_csv())
    for header, warning in (
        ("series", "names 412, which match no series"),
        ("site", "labels every series alike"),
    ):
        labels = {
            "path": str(saved(f"day,{header},kind\n2024-01-02,412,game\n", "games.csv")),
            "time": "day",
            "default": "none",
        }
        assert (
            warning
            in ingested(
                path, series=LONG, window="day", label="kind", labels=labels
            ).record.warnings[0]
        )


@pytest.mark.parametrize(("first", "last"), [(1, 25), (1, 50), (7, 18)])
def test_columns_that_do_not_plainly_fill_a_day_need_their_step(saved, first, last):
    names = [f"H{n:02}" for n in range(first, last + 1)]
    days = pd.DataFrame(1.0, pd.date_range("2024-01-01", periods=9, name="time"), names)
    with pytest.raises(InputError, match=r"set data\.series\.every"):
        cut(saved(days.to_csv()), {"time": "time", "across": names})


def test_days_that_end_in_midnight_under_their_own_date_are_asked_about(saved):
    def dated(midnight):
        clocks = [*(f"{hour:02}:00" for hour in range(1, 24)), midnight]
        return lines([f"2024-01-0{day} {clock}" for day in range(1, 5) for clock in clocks])

    with pytest.raises(InputError, match="line 25: 00:00 comes last in its day"):
        cut(saved(dated("00:00")))
    assert (np.diff(cut(saved(dated("24:00"))).all.values) == 1).all()
    assert (np.diff(cut(saved(lines(hours(96)[::-1]))).all.values) == -1).all()


def test_the_cap_on_windows_counts_real_ones_and_not_empty_time(saved, monkeypatch):
    monkeypatch.setattr(window, "MOST_WINDOWS", 1000)
    days = pd.date_range("2024-01-01", periods=6)
    bursts = [time for day in days for time in pd.date_range(day, periods=100, freq="1s")]
    found = cut(saved(lines(bursts)), at="2024-01-05")
    assert len(found.train) >= 4 * 96 and not any("is long" in n for n in found.record.notes)


def test_a_days_number_feature_leaves_out_the_missing_values(saved):
    frame = waves(72, ["value"]).assign(kind="a", heat=[20, 20, -999] * 24)
    days = {"series": ONE, "window": "day", "label": "kind", "features": {"heat": "number"}}
    assert set(ingested(saved(frame.to_csv()), **days, missing=[-999]).all.columns["heat"]) == {20}


def test_keys_that_look_like_gaps_are_series(saved):
    names = ["NA", "null", "?", "two\nlines"]
    long = waves(30, names).melt(var_name="series", ignore_index=False)
    assert set(cut(saved(long.to_csv()), LONG).train.columns["series"]) == set(names)


def test_a_short_series_is_padded_with_gaps(saved):
    wide = pd.DataFrame({"old": np.arange(20.0), "new": NAN}, hours(20).rename("time"))
    wide.iloc[-4:, 1] = [1, 2, 3, 4]
    found = cut(saved(wide.to_csv()), {"time": "time", "each": "all"})
    assert [cells for name, _, cells in listed(found.eval) if name == "new"] == [
        [-1, -1, 1, 2, 3],
        [-1, 1, 2, 3, 4],
    ]
    assert (
        "1 series are shorter than a window, and are padded with gaps: new" in found.record.warnings
    )


def test_train_and_eval_files_are_split_where_the_second_starts(saved):
    times, window = hours(10), {"history": 3, "horizon": 2}
    early, late = saved(lines(times[:6]), "a.csv"), saved(lines(times[6:], range(7, 11)), "b.csv")
    found = ingested(None, train=str(early), eval=str(late), series=ONE, window=window)
    assert found.train.columns["value_next"].tolist() == [[4, 5], [5, 6]]
    assert found.eval.columns["value_next"].tolist() == [[7, 8], [8, 9], [9, 10]]
    with pytest.raises(
        InputError, match=r"data.eval starts at 2024-01-01 00:00:00, and data.train"
    ):
        ingested(None, train=str(late), eval=str(early), series=ONE, window=window)


def test_with_stamp_end_a_day_runs_from_one_to_midnight(saved):
    frame = pd.DataFrame({"time": hours(72, "2024-01-01 01:00"), "value": range(72)})
    frame["kind"] = np.repeat(list("aba"), 24)
    path = saved(frame.to_csv(index=False))
    days = ingested(path, series=ONE | {"stamp": "end"}, window="day", label="kind").all
    assert_array_equal(days.values, np.arange(72).reshape(3, 24))
