"""Streams a dataset through a pushed model. `densepack predict` and `densepack.load` share it."""

import functools
import pickle
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from densepack.artifacts import versions
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout
from densepack.core import files, gaps
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.core.parallel import SumOver, in_a_loop
from densepack.series import lines
from densepack.serving import sources
from densepack.serving.findings import Seen
from densepack.serving.predictor import Predictor
from densepack.settings.format import Format
from densepack.tasks.base import Columns


class PushedModel:
    """A version that has been found whole. Its graph is loaded when it is first needed."""

    def __init__(self, path: str, number: int | None = None) -> None:
        self.version = versions.verified(versions.resolve(path, number))
        self.layout = Layout.read(self.version.folder)
        self.record = IngestRecord.find(self.version.extras)

    @functools.cached_property
    def predictor(self) -> Predictor:
        """The loaded graph."""
        return Predictor(self.version.folder)

    @property
    def categories(self) -> dict[str, set[str]]:
        """The values that each declared category had in training, with those that mean a blank."""
        data = self.record.data if self.record else None
        known = {side.key: side.categories for side in self.layout.features if side.categories}
        return {
            side.column: {*known[f"{side.name}_x"], *gaps.WORDS}
            for side in self.layout.inputs
            if data and side.column in data.features_of("category") and f"{side.name}_x" in known
        }


class Prediction:
    """Making one opens the data, so that a wrong file is refused before TensorFlow loads.

    Attributes:
        lines: How many lines have been given. Like the warnings and the notes, it is set once
            they all have been.
    """

    def __init__(
        self,
        model: PushedModel,
        path: str,
        form: Format,
        start: str | None,
        sum_over: SumOver | None = None,
    ) -> None:
        """With `sum_over`, a Beam runner's workers predict. Otherwise this process does."""
        layout, record = model.layout, model.record
        if start is not None and not layout.trained_label.horizon:
            raise InputError("--from is for a forecast, and this model does not make one")
        base = sources.request_like(record, form, "--")
        self._rows: sources.TableRows | sources.SeriesRows
        if record and record.data and record.data.series:
            self._rows = sources.SeriesRows(
                path, layout, record, base, start, sum_over or in_a_loop
            )
        else:
            self._rows = sources.TableRows(path, layout, record, base)
        self._model, self._sum_over = model, sum_over
        self._scorer = _Scorer(self._rows.reader, model.categories, backtest=start is not None)
        self.files, self.lines = self._rows.dataset.files, 0
        self.warnings, self.notes = list[str](), list[str]()

    def columns(self, scratch: str) -> Iterator[Columns]:
        """Yields the output's columns, some lines at a time. Temporary files go into `scratch`."""
        parts, seen = self._rows.parts(scratch), _nothing(self._model.layout)
        with self._rows.naming_conflicts():
            if self._sum_over:
                work = functools.partial(
                    _to_file, self._scorer, self._model.version.folder, scratch
                )
                seen = self._sum_over(work, list(enumerate(parts)))
                yield from (c for n in range(len(parts)) for c in _from_file(scratch, n))
            else:
                for part in parts:
                    seen += yield from self._scorer(self._model.predictor, part)
        warnings, notes = seen.in_words(self._model.layout)
        self.warnings, self.notes = self._rows.warnings + warnings, self._rows.dataset.notes + notes
        self.lines = seen.moments.rows * (self._model.layout.trained_label.horizon or 1)
        if not self.lines:
            remedies = ["give an earlier --from"] if self._scorer.backtest else []
            raise InputError(
                "; ".join(["there is nothing to predict from", *self.warnings, *remedies])
            )


@dataclass(frozen=True)
class _Scorer:
    read: sources.Reader
    categories: dict[str, set[str]]
    backtest: bool

    def __call__(self, predictor: Predictor, part: Any) -> Generator[Columns, None, Seen]:
        """Yields a part's lines, and returns what its rows held."""
        task, seen, counts = predictor.task, _nothing(predictor.layout), Counter[str]()
        for leading, rows in self.read(part, counts):
            if len(rows):
                seen += Seen.of(rows, self.categories)
                found = task.columns(outputs := predictor(rows))
                found |= task.actual_columns(task.truth(rows), outputs) if self.backtest else {}
                yield lines.joined(leading, found)
        seen.counts += counts
        return seen


def _nothing(layout: Layout) -> Seen:
    return Seen(Moments.empty(len(layout.columns)))


_loaded_once = functools.lru_cache(1)(Predictor)


def _to_file(scorer: _Scorer, model: str, scratch: str, numbered: tuple[int, Any]) -> Seen:
    """Runs on a worker. A second try replaces the first one's file."""
    batches = scorer(_loaded_once(model), numbered[1])
    with files.replacing(files.join(scratch, f"{numbered[0]}.lines")) as file:
        while True:
            try:
                pickle.dump(next(batches), file)
            except StopIteration as end:
                return end.value


def _from_file(scratch: str, number: int) -> Iterator[Columns]:
    with files.reader(files.join(scratch, f"{number}.lines")) as file, suppress(EOFError):
        while True:
            yield pickle.load(file)
