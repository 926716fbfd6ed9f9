"""What reading the data found: counts, statistics and faults."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import SPLITS
from densepack.artifacts.windows import WindowSpec
from densepack.core import gaps, spelling
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.ingest.totals import Totals
from densepack.job.resolved import Job
from densepack.reading.request import MAX_PROBLEMS
from densepack.series.findings import Counts, Findings
from densepack.settings.judging import MAX_SLICES

MOST_ROWS_NAMED = 10


@dataclass
class DataProfile:
    """The findings in some parts of the data. Profiles add up."""

    readings: dict[str, Moments] = field(default_factory=dict)  # These three are by split.
    targets: dict[str, Moments] = field(default_factory=dict)
    classes: dict[str, Counter[str]] = field(default_factory=dict)
    spellings: set[tuple[str, str]] = field(default_factory=set)  # Each class, with its cells.
    distinct: dict[str, frozenset[Any]] = field(default_factory=dict)  # Of the eval rows' columns.
    totals: Totals = field(default_factory=Totals)
    findings: Findings = field(default_factory=Findings)
    # For each column, the most that float32 changed a value, and the extremes before it did.
    rounding: Moments | None = None
    unmarked: Moments | None = None  # Of each row's least and greatest value that is no gap marker.
    flat_rows: list[tuple[int, str]] = field(default_factory=list)  # The first ones' ids and names.
    problems: list[str] = field(default_factory=list)

    @property
    def counts(self) -> Counts:
        """How much was skipped or looks odd."""
        return self.findings.counts

    @classmethod
    def of(cls, split: str, rows: Rows, job: Job) -> "DataProfile":
        """Measures some rows of one split."""
        found = cls({split: Moments.of(rows.values)})
        labels = job.task.label_features(job.data)
        if job.task.has_classes:
            found.classes[split] = Counter(rows.columns[labels[0]])
        else:
            targets = rows.numbers(labels)
            found.targets[split] = Moments.of(targets)
            found.counts["zero targets", split] = np.count_nonzero(targets == 0)
        if split == "eval":
            found._count_distinct(rows, job.window)
        if not job.data.series:  # Each series is examined by itself.
            found.count_gap_markers(rows.values, found.readings[split])
        if rows.values.shape[1] >= 8 and not job.data.horizon:
            found._count_flat_rows(rows, job)
        return found

    def _count_distinct(self, rows: Rows, spec: WindowSpec | None) -> None:
        """Takes each column that could be a slice."""
        columns = {
            name: cells
            for name, cells in rows.columns.items()
            if cells.ndim == 1 and not name.startswith(examples.PRIVATE)
        }
        if spec:
            columns |= {n: spec.known_ahead(rows.values, [n]).ravel() for n in spec.known_numbers}
        for name, cells in columns.items():
            values = pa.array(cells, from_pandas=True).unique()[: MAX_SLICES + 1]
            self.distinct[name] = frozenset(values.to_pylist())

    def count_gap_markers(self, values: np.ndarray, moments: Moments) -> None:
        """A marker lies outside the readings, so it is the least or the greatest of all values."""
        ends = np.array([np.fmin.reduce(moments.low), np.fmax.reduce(moments.high)], np.float32)
        if markers := [marker for marker in gaps.MARKERS if np.float32(marker) in ends]:
            for marker in markers:
                self.counts["marker", marker] = int((found := values == np.float32(marker)).sum())
                values = np.where(found, np.float32("nan"), values)
            ends = np.array([np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)])
        self.unmarked = Moments.of(ends[:, None])

    def _count_flat_rows(self, rows: Rows, job: Job) -> None:
        low, high = np.fmin.reduce(rows.values, axis=1), np.fmax.reduce(rows.values, axis=1)
        flat = np.flatnonzero(low == high)
        flat = flat[np.isnan(rows.values[flat]).mean(axis=1) < 0.5]
        self.counts["flat rows"] = len(flat)
        series = job.data.series
        names = (*job.data.ids, *([series.time_feature] if series else []))
        ids = rows.columns.get(examples.TIME if series else examples.ROW, np.zeros(len(rows)))
        self.flat_rows = [
            (
                int(ids[row]),
                " ".join(str(rows.columns[n][row]).removesuffix("T00:00:00") for n in names),
            )
            for row in flat[:MOST_ROWS_NAMED]
        ]

    def __add__(self, other: "DataProfile") -> "DataProfile":
        def both(one: Any, two: Any) -> Any:
            if isinstance(one, dict):
                return {key: both(one.get(key), two.get(key)) for key in one | two}
            if isinstance(one, frozenset) and two:
                return one if len(one) > MAX_SLICES else one | two
            return two if one is None else one if not two else one + two

        total = DataProfile(
            readings=both(self.readings, other.readings),
            targets=both(self.targets, other.targets),
            classes={s: self.classes_in(s) + other.classes_in(s) for s in SPLITS},
            distinct=both(self.distinct, other.distinct),
            totals=self.totals + other.totals,
            spellings=self.spellings | other.spellings,
            findings=self.findings + other.findings,
            rounding=both(self.rounding, other.rounding),
            unmarked=both(self.unmarked, other.unmarked),
            flat_rows=sorted(self.flat_rows + other.flat_rows)[:MOST_ROWS_NAMED],
            problems=list(dict.fromkeys(self.problems + other.problems))[:MAX_PROBLEMS],
        )
        spelling.check_count(len(total.classes_in(*SPLITS)))
        return total

    def classes_in(self, *splits: str) -> Counter[str]:
        """Returns the rows of each class in some splits."""
        return sum((self.classes.get(split, Counter()) for split in splits), Counter())

    @property
    def rows(self) -> dict[str, int]:
        """The labelled rows in each split."""
        return {s: self.readings[s].rows if s in self.readings else 0 for s in SPLITS}

    def verify(self, job: Job) -> None:
        """Raises unless a model can be trained and evaluated on these rows."""
        if self.problems:
            raise InputError("\n".join(self.problems))
        if empty := [split for split, rows in self.rows.items() if not rows]:
            window = "shorten data.window, " if job.data.horizon else ""
            if self.counts["partial sums"] > sum(self.rows.values()):
                raise InputError(
                    "nearly every period lacks some of its readings, so its sum is a gap; if no "
                    "line means that nothing happened, set data.series.absent: 0. A running total "
                    "is not summed: for that, set aggregate: last and differences: all instead"
                )
            raise InputError(
                f"the {empty[0]} split is empty ({self.rows['train']} train rows, "
                f"{self.rows['eval']} eval rows, {self.counts['unlabelled']} with no label); "
                f"add rows, {window}or change data.split or data.eval_fraction"
            )
        job.check_slices({name: len(values) for name, values in self.distinct.items()})
        if job.task.has_classes and len(self.classes_in("train")) < 2:
            train, held_out = (dict(self.classes_in(split)) for split in SPLITS)
            raise InputError(
                f"classification needs two classes, but the training rows hold {train} "
                f"and the eval rows {held_out}"
            )
