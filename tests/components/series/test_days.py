"""From readings in time to a row for each day."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from densepack import InputError
from support.ingesting import ingested
from support.series import LONG, ONE, cut, hours, lines
from support.tables import waves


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


def test_a_days_class_may_have_a_decimal_comma(saved):
    frame = waves(72, ["value"]).assign(kind=np.repeat([0.5, 1.5, 0.5], 24))
    days = {"series": ONE, "window": "day", "label": "kind"}
    found = ingested(saved(frame.to_csv(sep=";", decimal=",")), **days)
    assert list(found.train.columns["kind"]) == ["0.5", "1.5"]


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


def test_a_days_number_feature_leaves_out_the_missing_values(saved):
    frame = waves(72, ["value"]).assign(kind="a", heat=[20, 20, -999] * 24)
    days = {"series": ONE, "window": "day", "label": "kind", "features": {"heat": "number"}}
    assert set(ingested(saved(frame.to_csv()), **days, missing=[-999]).all.columns["heat"]) == {20}


def test_with_stamp_end_a_day_runs_from_one_to_midnight(saved):
    frame = pd.DataFrame({"time": hours(72, "2024-01-01 01:00"), "value": range(72)})
    frame["kind"] = np.repeat(list("aba"), 24)
    path = saved(frame.to_csv(index=False))
    days = ingested(path, series=ONE | {"stamp": "end"}, window="day", label="kind").all
    assert_array_equal(days.values, np.arange(72).reshape(3, 24))
