"""Streams a dataset through a pushed model. `densepack predict` and `densepack.load` share it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from densepack.artifacts import versions
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout, moments_of
from densepack.core import gaps, spelling
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.core.names import describe
from densepack.ingest import advice
from densepack.series import lines
from densepack.serving import sources
from densepack.serving.predictor import Predictor
from densepack.settings.format import Format
from densepack.tasks.base import Columns

_FAR = 3.0  # In standard deviations.


class PushedModel:
    """A version that has been found whole. Its graph is loaded when it is first needed."""

    def __init__(self, path: str, number: int | None = None) -> None:
        self.version = versions.verified(versions.resolve(path, number))
        self.layout = Layout.read(self.version.folder)
        self.record = IngestRecord.find(self.version.extras)

    @cached_property
    def predictor(self) -> Predictor:
        """The loaded graph."""
        return Predictor(self.version.folder)


class Prediction:
    """Making one opens the data, so that a wrong file is refused before TensorFlow loads.

    Attributes:
        lines: How many lines have been given.
        warnings: These, and the notes, are complete once every line has been given.
    """

    def __init__(
        self, model: PushedModel, path: str, form: Format, start: str | None, prefix: str = "--"
    ) -> None:
        layout, record = model.layout, model.record
        self._model, self._backtest = model, start is not None
        if self._backtest and not layout.trained_label.horizon:
            raise InputError("--from is for a forecast, and this model does not make one")
        base = sources.request_like(record, form, prefix)
        self._rows: sources.TableRows | sources.SeriesRows
        if record and record.data and record.data.series:
            self._rows = sources.SeriesRows(path, layout, record, base, start)
        else:
            self._rows = sources.TableRows(path, layout, record, base)
        self.files, self.lines = self._rows.dataset.files, 0
        self.warnings, self.notes = list[str](), list[str]()

    def __iter__(self) -> Iterator[Columns]:
        """Yields the output's columns, some lines at a time."""
        layout, predictor = self._model.layout, self._model.predictor
        seen, blank_rows, unseen = Moments.empty(len(layout.columns)), 0, Counter[tuple[str, str]]()
        for leading, rows in self._rows:
            if not len(rows):
                continue
            seen += Moments.of(rows.values)
            blank_rows += int(np.isnan(rows.values).all(axis=1).sum())
            unseen.update(self._unseen_values(rows))
            outputs = predictor(rows)
            found = predictor.task.columns(outputs)
            if self._backtest:
                found |= predictor.task.actual_columns(predictor.task.truth(rows), outputs)
            self.lines += len(rows) * predictor.task.lines_per_row
            yield lines.joined(leading, found)

        warnings, notes = advice.counted(self._rows.counts)
        if empty := self._rows.counts["empty rows"]:
            warnings.append(f"{empty} rows of nothing but separators got no prediction")
        if blank_rows:
            warnings.append(
                f"{blank_rows} rows are all gaps, so no reading informs their predictions"
            )
        for column in sorted({column for column, _ in unseen}):
            values = describe([value[:30] for name, value in unseen if name == column], 5)
            warnings.append(f"{column}: training did not show {values}, which take the shared slot")
        self.warnings = [*self._rows.warnings, *warnings]
        self.warnings += (
            far_from_training(moments_of(layout.columns), seen, layout.pack.names)
            if layout.raw
            else []
        )
        self.notes = self._rows.dataset.notes + [note for note in notes if "separators" not in note]
        if not self.lines:
            raise InputError(
                "; ".join(
                    [
                        "there is nothing to predict from",
                        *self.warnings,
                        *(["give an earlier --from"] if self._backtest else []),
                    ]
                )
            )

    @cached_property
    def _categories(self) -> dict[str, set[str]]:
        layout = self._model.layout
        known = {side.key: side.categories for side in layout.features if side.categories}
        return {
            side.column: {*known[f"{side.name}_x"], *gaps.WORDS}
            for side in layout.inputs
            if side.kind == "category"
            and self._model.record
            and f"{side.name}_x" in known
            and self._model.record.data
            and side.column in self._model.record.data.side_features
        }

    def _unseen_values(self, rows: Rows) -> list[tuple[str, str]]:
        return [
            (column, value)
            for column, known in self._categories.items()
            for value in [
                v
                for v in sorted(set(rows.columns[column]))
                if spelling.category_name(v) not in known
            ][:10]
        ]


def far_from_training(old: Moments, new: Moments, names: tuple[str, ...]) -> list[str]:
    """Returns warnings for rows to predict, which may fairly be few or all of one class."""
    slack = _FAR * (1 + 1 / np.sqrt(np.maximum(new.count, 1)))
    outside = (new.mean < old.low) | (new.mean > old.high)
    far = (np.abs(old.shift_to(new)) > slack) & outside
    blank = (new.count == 0) & (old.count > old.rows / 2) & (new.rows >= 20)
    found = {"far from the training data": far, "blank in every row": blank}
    return [
        f"{describe([names[i] for i in np.flatnonzero(columns)])}: {finding}"
        for finding, columns in found.items()
        if columns.sum() > (0.02 * len(names) if new.rows < 20 else 0)
    ]
