from datetime import date, timedelta

import numpy as np
import pytest

from densepack import InputError
from densepack.core.spelling import class_name
from densepack.core.timeline import Timeline
from densepack.reading.formats import delimited
from support.ingesting import ingested
from support.tables import real


def read(folder, keys, labels=None, **data):
    """A table whose one reading is the row's number."""
    labels = labels or ["a", "b"] * len(keys)
    lines = [f'"{key}",{labels[number]},{number}\n' for number, key in enumerate(keys)]
    (folder / "days.csv").write_text("key,kind,x\n" + "".join(lines))
    return ingested(folder / "days.csv", label="kind", columns="x", **data)


def eval_rows(found):
    return set(found.eval.values[:, 0].tolist())


def test_the_hash_split_is_stable_as_rows_are_added(tmp_path):
    few, many = (eval_rows(read(tmp_path, range(rows))) for rows in (300, 3000))
    assert few == {row for row in many if row < 300}
    assert len(many) == pytest.approx(1000, abs=80)


def test_by_order_the_last_rows_are_held_out_across_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "RANGE_BYTES", 100)
    assert eval_rows(read(tmp_path, range(100), split="order", eval_fraction=0.25)) == set(
        range(75, 100)
    )


def test_a_long_timeline_is_thinned_without_moving_the_cutoff():
    parts = (Timeline(np.arange(n, n + 10**5), np.ones(10**5)) for n in range(0, 10**6, 10**5))
    timeline = sum(parts, Timeline())
    assert len(timeline.times) < 200_000
    assert timeline.cutoff(0.2) == pytest.approx(800_000, abs=50)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y 08:00", "%a %d/%m/%Y", "%d %b %Y", "%Y%m%d"]
)
def test_by_date_the_newest_rows_are_held_out(tmp_path, spelling):
    order = np.random.default_rng(0).permutation(60).tolist()
    keys = [(date(2023, 12, 1) + timedelta(day)).strftime(spelling) for day in order]
    found = eval_rows(read(tmp_path, keys, split={"by": "date", "column": "key"}))
    assert found == {row for row, day in enumerate(order) if day >= 40}


def test_an_ambiguous_date_asks_for_its_format(tmp_path):
    keys, by_date = ["01/02/2024", "02/01/2024", "03/01/2024"], {"by": "date", "column": "key"}
    with pytest.raises(
        InputError, match=r"'01/02/2024' is not a clear date; set data.split.date_format"
    ):
        eval_rows(read(tmp_path, keys, split=by_date))
    assert eval_rows(read(tmp_path, keys, split=by_date | {"date_format": "%d/%m/%Y"})) == {0}


def test_a_group_never_falls_on_both_sides(tmp_path):
    keys = [f"sensor {row % 30}" for row in range(300)]
    found = eval_rows(read(tmp_path, keys, split={"by": "group", "column": "key"}))
    groups = {row % 30 for row in found}
    assert 0 < len(groups) < 30 and found == {row for row in range(300) if row % 30 in groups}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("0.", "0"),
        ("1.0", "1"),
        ("-1", "-1"),
        ("+1", "1"),
        ("1e2", "100"),
        ("007", "007"),
        (" up ", "up"),
        ("NA", ""),
        ("e\u0301", "é"),
    ],
)
def test_class_names(text, name):
    assert class_name(text) == name


def test_unlabelled_rows_and_unseen_classes_are_counted(tmp_path):
    labels = ["-1", "1.", "", "1", "NA", "-1", "7", "7"]
    record = read(tmp_path, range(8), labels, split="order", missing=["-1"]).record
    assert record.classes == {"train": {"-1": 2, "1": 2}, "eval": {"7": 2}}
    assert record.warnings[:2] == [
        "2 rows have no label and are left out",
        "classes seen only in the eval rows count as errors: 7 (2 rows)",
    ]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (1, None, r"the eval split is empty \(1 train rows, 0 eval rows"),
        (9, ["a"] * 9, "needs two classes"),
        (5000, list(range(5000)), "more than 1,000 classes"),
    ],
)
def test_rows_that_cannot_be_trained_on_are_refused(tmp_path, rows, labels, message):
    with pytest.raises(InputError, match=message):
        found = read(tmp_path, range(rows), labels, split="order")
        found.profile.verify(found.settings)


def test_a_spread_too_fine_for_float32_gets_a_warning(tmp_path):
    numbers = real("nist/NumAcc4.dat").read_text().split("--------------")[-1].split()
    (tmp_path / "days.csv").write_text(
        "kind,y\n" + "".join(f"{n % 2},{y}\n" for n, y in enumerate(numbers))
    )
    (warning,) = ingested(tmp_path / "days.csv", label="kind", columns="y").record.warnings
    assert warning.startswith("y: the spread is too fine for float32")


def test_dates_in_digits_with_the_year_last_are_not_sorted_as_numbers(tmp_path):
    keys, by_date = ["30012024", "31012024", "01022024"], {"by": "DATE", "column": "KEY"}
    with pytest.raises(InputError, match=r"set data\.split\.date_format"):
        read(tmp_path, keys, split=by_date)
    assert eval_rows(read(tmp_path, keys, split=by_date | {"date_format": "%d%m%Y"})) == {2}


def test_a_group_is_the_same_when_written_as_a_float(tmp_path):
    keys = [*range(30), *(f"{number}.0" for number in range(30))]
    found = eval_rows(read(tmp_path, keys, split={"by": "group", "column": "key"}))
    assert {row for row in found if row < 30} == {row - 30 for row in found if row >= 30} != set()
