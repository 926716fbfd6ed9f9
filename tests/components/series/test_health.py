"""Series that are silent, stuck or shifted."""

import numpy as np
import pandas as pd
import pytest

from densepack.core import outliers
from densepack.series.faults import faults
from densepack.series.norms import norm_of
from densepack.series.timescale import Timescale
from support.series import ONE, in_small_pieces, record_of
from support.tables import broken, long_form, real, waves

WIDE = {"time": "time", "each": "all"}
LONG = {"time": "time", "key": "sensor", "values": "flow"}
TWENTY = waves(24 * 21, [f"s{n:02}" for n in range(20)])


def episodes(saved, frame, series=WIDE):
    return record_of(saved(frame.to_csv()), series).health.episodes


@pytest.mark.parametrize("first", [24 * 20, 24 * 9 + 7])
@pytest.mark.parametrize("cells", [400, 1 << 19])
def test_five_broken_sensors_are_named_with_their_times_and_no_other(
    saved, monkeypatch, first, cells
):
    in_small_pieces(monkeypatch, cells)
    found = episodes(saved, broken(TWENTY, first, 24), LONG)
    kinds = ["stuck", "stuck", "shifted", "silent", "silent"]
    assert sorted((e.series, e.kind) for e in found) == list(zip(TWENTY, kinds, strict=False))
    ends = str(TWENTY.index[first]), str(TWENTY.index[first + 23])
    assert {(episode.start, episode.end) for episode in found} == {ends}


def test_los_angeles_has_few_findings_until_five_sensors_break(saved):
    speeds = pd.read_csv(real("los_loop/los_speed.csv"))
    speeds.index = pd.date_range("2012-03-01", periods=len(speeds), freq="5min", name="time")
    as_it_is = {episode.series for episode in episodes(saved, speeds)}
    assert 5 <= len(as_it_is) <= 10 and not as_it_is & set(speeds.columns[:5])
    record = record_of(saved(broken(speeds, 288 * 6, 288).to_csv()), LONG)
    assert {episode.series for episode in record.health.episodes} == {
        *as_it_is,
        *speeds.columns[:5],
    }
    assert all(name in str(record.warnings) for name in speeds.columns[:5])


def test_nights_weekends_dry_spells_and_trends_are_no_faults(saved):
    rng, frame = np.random.default_rng(0), waves(24 * 28, ["wave"])
    hour, size = frame.index.hour, len(frame)
    frame["solar"] = np.where(abs(hour - 12) < 6, rng.uniform(1, 9, size), 0)
    frame["shop"] = frame["wave"].where((abs(hour - 12) < 6) & (frame.index.weekday < 5))
    frame["commuters"] = frame["wave"] * np.where(frame.index.weekday < 5, 1, 0.3)
    frame["rain"] = rng.exponential(size=size) * (rng.random(size) < 0.02)
    frame["meter"], frame["walk"] = frame["wave"].cumsum(), rng.normal(size=size).cumsum()
    assert episodes(saved, frame) == []


def test_a_lasting_change_of_unit_is_dated(saved):
    frame = waves(24 * 21, ["value"])
    frame[24 * 15 :] *= 1000
    (found,) = episodes(saved, frame, ONE)
    assert found.text.startswith(
        "value has shifted to another level or unit from about 2024-01-16 00:00"
    )


def test_a_series_has_the_same_faults_alone_as_among_others():
    """Each row is stuck, silent or four times as high over two stretches."""
    rng, scale = np.random.default_rng(0), Timescale(least=6, block=24, week=168)
    rows = TWENTY.to_numpy(np.float32).T
    norms = [norm_of(row, scale) for row in rows]
    for row in [*rows, *rows]:
        first = rng.choice([0, 100, 300, len(row) - 30])
        own = row[first : first + 30]
        own[:] = [7, np.nan, 4 * own][rng.integers(3)]
    together = faults(rows, norms, scale)
    assert {fault.kind for own in together for fault in own} == {"stuck", "silent", "shifted"}
    assert together == [faults(rows[[n]], [norm], scale)[0] for n, norm in enumerate(norms)]


def test_a_trace_holds_each_bins_mean_and_gaps(saved):
    frame = waves(800, ["flow"]).assign(flow=np.arange(800.0))
    frame.iloc[[2, 4, 5]] = np.nan
    (trace,) = record_of(saved(long_form(frame).to_csv()), LONG).health.traces
    assert (trace.means[:4], trace.gaps[:4]) == ([0.5, 3, None, 6.5], [0, 0.5, 1, 0])


def test_each_row_has_its_own_fences_whatever_the_other_rows_hold():
    rows = np.full((3, 200), np.nan, np.float32)
    rows[0], rows[1, :21], rows[2, :19] = np.arange(200) % 11, np.arange(21), np.arange(19)
    rows[0, :4], rows[1, 20], rows[2, 18] = [61, 70, -51, 59], 500, 1e6
    # The first row's others lie from 0 to 10, so a wild reading lies 50 from its nearest neighbour.
    assert np.argwhere(outliers.among(rows)).tolist() == [[0, 2], [1, 20]]
    assert outliers.fences(rows[1:])[1].tolist() == [19 + 5 * (19 - 1), np.inf]


def test_keys_that_read_alike_when_joined_have_norms_of_their_own(saved):
    keys = [("a/b", "c"), ("a", "b/c"), ("a", "d")]
    frame = pd.concat(dict.fromkeys(keys, waves(30, ["flow"])), names=["site", "lane"])
    record = record_of(saved(frame.to_csv()), LONG | {"key": ["site", "lane"], "values": "flow"})
    assert set(record.health.norms) == {'"a/b"/c', 'a/"b/c"', "a/d"}


@pytest.mark.parametrize(
    ("far", "are_outliers"),
    [
        ([990, 1000, 1010], False),
        ([1000], True),
        ([999, 999, 999], True),
        ([65533, 65534, 65535], True),
    ],
)
def test_a_rare_peak_varies_and_is_of_a_possible_size(far, are_outliers):
    readings = np.float32([*(95 + np.arange(500) % 11), *far])
    assert outliers.among(readings).sum() == are_outliers * len(far)


def test_series_that_grow_have_not_shifted():
    series = {"time": "date_time", "key": ["Region", "Purpose"], "values": "Trips"}
    assert record_of(real("tourism/australia_tourism.csv"), series).health.episodes == []


def test_random_walks_of_four_days_have_not_shifted(saved):
    walks = np.random.default_rng(0).normal(size=(96, 100)).cumsum(axis=0)
    assert episodes(saved, pd.DataFrame(walks, waves(96).index).add_prefix("walk")) == []
