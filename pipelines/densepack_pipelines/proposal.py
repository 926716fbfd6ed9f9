"""`densepack init`: proposes a config from the first rows of a file."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from densepack import gaps, labels
from densepack.columns import compress, describe, expand, fold
from densepack.errors import InputError
from densepack.reading import dialect, parquet, sample, source, tfrecord
from densepack.reading.request import Request
from densepack.recipe import Format

_LABEL_NAMES = ("label", "target", "class", "y", "outcome", "category")
_ID_NAME = re.compile(r"(?i)(.*[ _.-])?(id|date|time|timestamp|datetime|day|index)|unnamed: \d+")
_ROWS = 300
_MOST_NUMERIC_CLASSES = 30


@dataclass
class _Column:
    name: str
    cells: list[str]  # the sampled cells that are no gaps

    @property
    def is_reading(self) -> bool:
        return self.numeric and not _ID_NAME.fullmatch(self.name)

    @cached_property
    def numeric(self) -> bool:
        """Mostly numbers: a stray word is for `check` to report, not a reason to drop a column."""
        return sum(map(sample.is_numeric, self.cells)) >= 0.8 * len(self.cells)

    @property
    def holds_classes(self) -> bool:
        names = {labels.class_name(cell, ",") for cell in self.cells}
        few = 2 <= len(names) <= max(2, len(self.cells) * 0.5)
        whole = all(re.fullmatch(r"-?\d+", name) for name in names)
        return few and (not self.numeric or (whole and len(names) <= _MOST_NUMERIC_CLASSES))


def propose(data: str, label: str | None, form: Format, home: Path) -> tuple[str, list[str]]:
    """Returns the text of a config that will lie in `home`, and the guesses that it rests on."""
    path = next(iter(source.find(data)))
    columns, headed = _sample(path, form, label)
    chosen = (
        _named(columns, label, path)
        if label
        else [_likeliest_label([c for c in columns if c.name])]
    )
    others = [column for column in columns if column.name and column not in chosen]
    features = [column.name for column in others if column.is_reading]
    left_out = [column for column in others if not column.is_reading]
    if not features:
        raise InputError(f"{path} has no numeric column beside the label; check --delimiter")
    expand(features)  # refuses too many
    by_class = len(chosen) == 1 and (chosen[0].holds_classes or not chosen[0].numeric)
    task = "classification" if by_class else "regression"
    ids = [c.name for c in left_out if len(set(c.cells)) > 0.9 * len(c.cells)]

    guesses = [
        "Header: the first row names the columns."
        if headed
        else "Header: none, so columns are named by position, from 0.",
        f"Label: {describe([column.name for column in chosen])}"
        + ("." if label else " (a guess; --label chooses another)."),
        f"Task: {task}, from the label's values.",
        f"Columns: {describe(features)} ({len(features):,}).",
    ]
    if left_out:
        guesses.append(f"Left out as text, dates or ids: {describe([c.name for c in left_out])}.")
    name = re.sub(r"[^a-z0-9]+", "-", Path(path).name.split(".")[0].lower()).strip("-")[:50]
    settings = {
        "path": data if "://" in data else _relative(Path(data).absolute(), home),
        "label": _declared([column.name for column in chosen]),
        "columns": _declared(features),
        **({"id": ids[0]} if ids else {}),
        **form.model_dump(exclude_unset=True),
    }
    lines = [
        *(f"# {' '.join(guess.split())}" for guess in guesses),
        f"name: {name if name[:1].isalpha() else f'data-{name}'.strip('-')}",
        "data:",
        *(f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()),
        "  # missing: [-1]  # more values that mean a gap",
        "  # split: order   # evaluate on the last rows",
        "pack:",
        "  fill: mean       # mean | median | linear | forward | a number",
        "  scale: z_score   # z_score | robust | min_max | none",
        "model:",
        f"  task: {task}",
        "# gate:",
        f"#   {'accuracy' if by_class else 'r2'}: {{min: 0.6, worse_by: 0.02}}",
    ]
    return "\n".join(lines) + "\n", guesses


def _declared(names: list[str]) -> str | list[str]:
    entries = compress(names)
    return entries[0] if len(entries) == 1 else entries


def _relative(path: Path, home: Path) -> str:
    relative = os.path.relpath(path, home)
    return str(path) if relative.startswith("../..") else relative


def _named(columns: list[_Column], label: str, path: str) -> list[_Column]:
    by_name = {fold(column.name): column for column in columns}
    if label.isdecimal() and label not in by_name and int(label) < len(columns):
        return [columns[int(label)]]
    request = Request(numbers=expand([label]))
    return [columns[i] for i in request.locate([column.name for column in columns], path).values()]


def _likeliest_label(columns: list[_Column]) -> _Column:
    """A column with a label's name; or else one of few values, at either end for choice."""
    named = [column for column in columns if fold(column.name) in _LABEL_NAMES]
    usable = [
        c for c in columns if not _ID_NAME.fullmatch(c.name) and (c.numeric or c.holds_classes)
    ]
    usable = usable or columns
    ends = [column for column in (usable[0], usable[-1]) if column.holds_classes]
    ends.sort(key=lambda column: len(set(column.cells)))
    words = [column for column in usable if not column.numeric]
    return (named or ends or words or usable)[0]


def _sample(path: str, form: Format, label: str | None) -> tuple[list[_Column], bool]:
    """Returns the file's columns, and whether it names them."""
    kind, headed = source.kind(path), True
    if kind == "text":
        table, headed = _text_sample(path, form, label)
    else:
        if kind == "parquet":
            with parquet.open_parquet(path) as file:
                batch = next(file.iter_batches(_ROWS), None)
        else:
            batch = next(tfrecord.decoded(path, _ROWS), None)
        if batch is None:
            raise InputError(f"{path} holds no rows")
        names = batch.schema.names
        names = sorted(names, key=source.natural) if kind == "tfrecord" else names
        table = [(name, list(map(_cell, batch.column(name).to_pylist()))) for name in names]
    return [
        _Column(name.strip(), [cell.strip() for cell in cells if fold(cell) not in gaps.WORDS])
        for name, cells in table
        if not name.startswith("__index_level")
    ], headed


def _cell(value: object) -> str:
    if isinstance(value, list):
        value = value[0] if value else None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _text_sample(
    path: str, form: Format, label: str | None
) -> tuple[list[tuple[str, list[str]]], bool]:
    request = Request(numbers=(), format=form, prefix="--")
    rows = sample.take(path, request).table
    first, *below = rows
    headed = form.header
    if headed is None:
        words = {fold(cell) for cell in first.cells if not sample.is_numeric(cell)}
        words -= {fold(cell) for row in below[:20] for cell in row.cells}
        names_label = bool(words & {fold(label or ""), *_LABEL_NAMES})
        headed = (
            names_label or dialect.is_wordy(first, below) or dialect.counts_columns(first, below)
        )
        if not headed and dialect.looks_like_ids(first, below):
            raise dialect.ask_for_header(path, first, request)
    if headed and not below:
        raise InputError(f"{path} holds a header and no rows")
    names = first.cells if headed else list(map(str, range(max(row.filled for row in rows))))
    rows = below if headed else rows
    return [
        (name, [row.cells[i] for row in rows if i < len(row.cells)]) for i, name in enumerate(names)
    ], headed
