"""Streams a dataset through a pushed model. `densepack predict` and `densepack.load` share it."""

import functools
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from densepack.artifacts.examples import Rows
from densepack.artifacts.layout import Layout
from densepack.artifacts.workspace import Workspace
from densepack.core import parallel
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.core.names import natural
from densepack.core.parallel import SumOver, in_a_loop
from densepack.framings.base import indexed
from densepack.reading.formats import bigquery
from densepack.series import reconciliation
from densepack.series.findings import Findings
from densepack.series.hierarchy import Hierarchy
from densepack.serving import log, sources
from densepack.serving.findings import RowFindings
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.tasks.base import Columns

STALE = "the data has not advanced"


class Prediction:
    """Making one opens the data, so that a wrong file is refused before TensorFlow loads.

    Attributes:
        lines: How many lines have been given. Like the warnings and the notes, it is set once
            they all have been.
    """

    def __init__(
        self, model: PushedModel, query: Query, scratch: str | None, sum_over: SumOver | None = None
    ) -> None:
        """With `sum_over`, a Beam runner's workers predict. Otherwise this process does.

        Temporary files go into the folder `scratch`. Without one, series are kept in memory.
        """
        workspace = Workspace(scratch, sum_over or in_a_loop)
        self._source = sources.opened(query, model, workspace)
        self._model = model
        self._scratch = scratch
        self._sum_over = sum_over
        self._scorer = _Scorer(
            self._source.read, query.backtest_from is not None, self._source.hierarchy
        )
        self._is_of_the_future = query.at is None and query.backtest_from is None
        self._is_from_bigquery = str(query.data).startswith(bigquery.SCHEME)
        self.lines = 0
        self.warnings = list[str]()
        self.notes = list[str]()

    def logged(self) -> Iterator[Columns]:
        """Like `columns`, and it also adds a forecast's lines to the root's log."""
        lines = log.logging(self._model, self.columns())
        before = log.newest_origin(self._model.version) if self._is_of_the_future else None
        origins = set[str]()
        for columns in lines:
            origins.update(columns["origin"])
            yield columns
        if before and natural(newest := max(origins, key=natural)) <= natural(before):
            where = "; check the condition on its rows" * self._is_from_bigquery
            self.warnings.append(
                f"{STALE} since the last logged forecast, and ends at {newest}{where}"
            )

    def columns(self) -> Iterator[Columns]:
        """Yields the output's columns, some lines at a time."""
        source = self._source
        layout = self._model.layout
        seen = _nothing(layout)
        if source.parts:
            score = functools.partial(self._scorer, self._model)
            seen = yield from parallel.streamed(score, source.parts, self._scratch, self._sum_over)
        seen.findings.counts.update(source.counts)
        record = self._model.record
        warnings, notes = seen.in_words(layout, bool(layout.history and record and record.health))
        self.warnings = [*source.warnings, *warnings]
        self.notes = [*source.dataset.notes, *source.notes, *notes]
        self.lines = seen.moments.rows * (self._model.layout.trained_label.horizon or 1)
        if not self.lines:
            remedies = ["give an earlier --from"] if self._scorer.backtest else []
            raise InputError(
                "; ".join(["there is nothing to predict from", *self.warnings, *remedies])
            )


@dataclass(frozen=True)
class _Scorer:
    read: Callable[[Any, Findings], Iterator[tuple[Columns, Rows]]]
    backtest: bool
    hierarchy: Hierarchy | None

    def __call__(self, model: PushedModel, part: Any) -> Generator[Columns, None, RowFindings]:
        """Yields a part's lines, and returns what its rows held."""
        task = model.task
        seen = _nothing(model.layout)
        findings = Findings()
        for index, rows in self.read(part, findings):
            if not len(rows):
                continue
            seen += RowFindings.of(rows, model.categories)
            outputs = model.predict(rows, self.hierarchy)
            if self.hierarchy:
                findings.counts.update(reconciliation.blanks(outputs))
            columns = task.columns(outputs)
            if self.backtest:
                columns |= task.actual_columns(task.truth(rows), outputs)
            yield indexed(index, columns)
        seen.findings += findings
        return seen


def _nothing(layout: Layout) -> RowFindings:
    return RowFindings(Moments.empty(len(layout.columns)))
