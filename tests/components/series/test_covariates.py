"""Known columns, holidays and events, as channels of a window."""

import numpy as np
import pandas as pd
import pytest

from densepack import InputError, Settings
from support.ingesting import ingested
from support.series import ONE, lines

HOURS = pd.date_range("2024-07-03 20:00", periods=40, freq="60min", name="time")


def channels(path, origin, history=3, horizon=2, **series):
    """Returns the window at one origin, by channel."""
    found = ingested(path, series=ONE | series, window={"history": history, "horizon": horizon})
    (row,) = found.all.values[found.all.columns["time"] == origin][:1]
    names = found.settings.spec.channels
    return dict(zip(names, row.reshape(len(names), -1).tolist(), strict=True))


@pytest.mark.parametrize("aggregate", [None, "sum"])
def test_a_known_column_ends_where_the_horizon_does(saved, aggregate):
    frame = pd.DataFrame({"value": range(40), "warmth": range(100, 140), "sky": "sun"}, HOURS)
    frame.loc[HOURS[5], "sky"], frame.loc[HOURS[6], "sky"] = "Rain", ""
    keys = {"known": ["warmth", "sky"], "aggregate": aggregate}
    assert channels(saved(frame.to_csv()), "2024-07-04T00:00:00", **keys) == {
        "value": [2, 3, 4],
        "warmth": [104, 105, 106],
        "sky=rain": [0, 1, 0],
        "sky=sun": [1, 0, 0],
    }


def test_a_holiday_starts_at_local_midnight(saved):
    path = saved(lines(HOURS.tz_localize("America/Los_Angeles").tz_convert("UTC")))
    found = channels(path, "2024-07-03T22:00:00", holidays="us-ca", timezone="America/Los_Angeles")
    assert found["public holiday"] == [0, 0, 1]
    with pytest.raises(
        InputError, match="'US-XY' is unknown; write it like DE or US-CA; its regions"
    ):
        channels(path, "", holidays="US-XY")


def test_an_event_gives_its_share_of_each_period_and_its_two_ends(saved):
    games = saved(
        "day,from,to,sport\n2024-07-03,23:30,01:00,Ball\n2024-07-09,10:00,11:00,Golf\n", "e.csv"
    )
    events = {"path": str(games), "start": ["day", "from"], "end": ["day", "to"], "kind": "sport"}
    found = channels(saved(lines(HOURS)), "2024-07-03T23:00:00", history=4, events=events)
    assert found["event=ball"] == [0, 0.5, 1, 0] and found["event=golf"] == [0] * 4
    assert (found["event start=ball"], found["event end=ball"]) == ([0, 1, 0, 0], [0, 0, 1, 0])


def test_events_on_dates_last_whole_days_and_belong_to_their_series(saved):
    days = pd.date_range("2024-01-01", periods=30, name="time")
    frame = pd.concat(pd.DataFrame({"shop": shop, "value": 1}, days) for shop in "ab")
    sales = saved("shop,first,last\nb,2024-01-04,2024-01-05\n,2024-01-07,2024-01-07\n", "e.csv")
    series = ONE | {"key": "shop", "events": {"path": str(sales), "start": "first", "end": "last"}}
    rows = ingested(saved(frame.to_csv()), series=series, window={"history": 6, "horizon": 2}).train
    first = rows.values[rows.columns["time"] == "2024-01-06T00:00:00"].reshape(2, 4, 6)
    np.testing.assert_array_equal(first[:, 1], [[0, 0, 0, 0, 1, 0], [0, 1, 1, 0, 1, 0]])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"window": {"history": 2, "horizon": 3}}, "history must be at least the horizon"),
        ({"window": "day", "label": "kind"}, "are for a forecast"),
        ({"features": {"Warmth": "number"}}, "warmth is known, so take it out"),
        ({"missing": [0]}, "missing cannot list 0 or 1"),
    ],
)
def test_settings_that_cannot_go_with_covariates(data, said):
    series = ONE | {"known": "warmth", "holidays": "DE"}
    with pytest.raises(InputError, match=said):
        Settings(data={"series": series, "window": {"history": 3, "horizon": 3}} | data)


def test_a_known_column_does_not_show_which_readings_are_absent(saved):
    frame = pd.DataFrame({"value": 5, "offer": "none"}, HOURS).drop(HOURS[5])
    found = channels(saved(frame.to_csv()), "2024-07-04T00:00:00", known="offer", absent=0)
    assert found["offer=none"] == [1, 1, 1]


def test_events_that_overlap_count_once_and_each_line_has_its_own_spelling(saved):
    rows = ["2024-07-04 00:00,2024-07-04 00:30,Game"] * 2 + ["2024-07-03,2024-07-03,Game"]
    events = {"path": str(saved("\n".join(["a,b,kind", *rows]), "e.csv")), "start": "a", "end": "b"}
    keys = {"events": events | {"kind": "kind"}, "categories": {"event": ["GAME"]}}
    assert channels(saved(lines(HOURS)), "2024-07-03T23:00:00", **keys)["event=GAME"] == [1, 0.5, 0]
    saved("a,b\n2024-07-04T00:00Z,2024-07-04T01:00Z\n", "e.csv")
    with pytest.raises(InputError, match="have an offset from UTC, but"):
        channels(saved(lines(HOURS)), "", events=events)
