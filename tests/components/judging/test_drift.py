import numpy as np
import pyarrow as pa
import pytest

from densepack.core.moments import Moments
from densepack.core.names import describe
from densepack.judging import drift
from densepack.judging.statistics import ReadingStatistics
from densepack.serving.findings import far_from_training
from support.tables import real, two_kinds


def findings(old, new):
    names = tuple(map(str, range(1, old.shape[1] + 1)))

    def profile(values):
        offsets = np.arange(len(values) + 1)
        columns = [
            pa.LargeListArray.from_arrays(offsets, np.float32(column)) for column in values.T
        ]
        batch = pa.RecordBatch.from_arrays(columns, names)
        generator = ReadingStatistics(names, ())
        statistics = generator.extract_output(
            generator.add_input(generator.create_accumulator(), batch)
        )
        return drift.Profile.of(statistics, names)

    found = drift.compare(profile(old), profile(new), names)
    return {finding: describe(columns) for finding, columns in found.items()}


def test_each_kind_of_change_is_named():
    old, new = (two_kinds(600, seed=seed)[1] for seed in (0, 1))
    new[:, 0:2], new[:, 2], new[::2, 3] = 0, np.nan, np.nan
    new[:, 4] += 4
    new[:, 8] = (new[:, 8] - 50) * 6 + 50
    new[:, 9] = 50
    assert findings(old, new) == {
        "stuck at 0": "1..2",
        "no readings any more": "3",
        "more gaps": "4",
        "values are higher": "5",
        "values are spread differently": "9",
        "stuck at 50": "10",
    }


def test_a_trifling_change_in_many_rows_raises_no_alarm():
    old, new = (two_kinds(50_000, 2, seed)[1] for seed in (0, 1))
    assert findings(old, new + 0.3) == {}


def test_halves_of_a_table_with_rare_values_raise_no_alarm():
    values = np.genfromtxt(real("arrhythmia/arrhythmia.data"), delimiter=",")[:, :120]
    assert findings(values[:80], values[80:160]) == {}


@pytest.fixture(scope="module")
def dodgers():
    days = np.loadtxt(real("dodgers/Dodgers.data"), delimiter=",", usecols=1).reshape(175, 288)
    return np.where(days == -1, np.nan, days)


def test_a_planted_outage_in_real_days_is_named(dodgers):
    old, new = dodgers[::2], dodgers[1::2].copy()
    new[:, 99:120] = 0
    assert findings(old, new) == {"stuck at 0": "100..120"}


def test_random_halves_of_real_days_raise_no_alarm(dodgers):
    halves = (np.random.default_rng(seed).permutation(dodgers) for seed in range(20))
    assert sum(bool(findings(days[:87], days[87:])) for days in halves) <= 1


def test_a_change_in_the_classes_is_named():
    assert drift.compare_shares({"a": 44, "b": 36}, {"a": 35, "b": 45}) == []
    assert drift.compare_shares({"a": 400, "b": 400}, {"a": 400, "b": 200, "c": 200}) == [
        "class b: 25% of the rows, from 50%",
        "class c: 25% of the rows, from 0%",
    ]


def test_rows_to_predict_are_warned_of_only_when_far():
    labels, values = two_kinds(200)
    trained, names = Moments.of(values), tuple(map(str, range(1, 13)))
    for rows in values[:1], values[labels == 1]:
        assert far_from_training(trained, Moments.of(rows), names) == []
    assert far_from_training(trained, Moments.of(values * 1.6), names) == [
        "1..12: far from the training data"
    ]
