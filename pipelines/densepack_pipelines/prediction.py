"""`densepack predict`: streams files through a pushed model into a CSV."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO

import numpy as np

from densepack import files, gaps, labels, versions
from densepack.errors import InputError
from densepack.judging import drift
from densepack.layout import Label, Layout, moments_of
from densepack.moments import Moments
from densepack.reading import source
from densepack.reading.request import Positions, Request
from densepack.reading.tally import Census
from densepack.recipe import Format


def predict(model: str, data: str, out: str | BinaryIO, form: Format) -> tuple[int, list[str]]:
    """Writes a line for each row of the data. Returns their number, and any warnings."""
    folder = versions.resolve(model)
    layout = Layout.read(folder)
    spec, label, request = layout.pack, layout.trained_label, _request(folder, layout, form)
    pieces = source.pieces(data, request)
    if isinstance(out, str) and os.path.realpath(out) in {os.path.realpath(p.path) for p in pieces}:
        raise InputError(f"--out {out} is one of the data files; choose another name")
    from densepack.modeling.predictor import Predictor  # loads TensorFlow, once the files look fine

    predictor, seen, empty_rows = Predictor(folder), Moments.empty(len(spec.names)), 0
    ids: list[str] | None = None
    with _opened(out) as file:
        for batch in (batch for piece in pieces for batch in piece.batches()):
            if batch.problems:
                raise InputError("\n".join(batch.problems))
            if ids is None:
                ids = list(batch.texts)
                _write(file, [map(as_text, [*ids, *_header(label)])])
            empty_rows += batch.empty_rows
            if len(values := gaps.as_nan(batch.numbers, spec.missing)):
                seen += Moments.of(values)
                texts = [
                    map(as_text, batch.texts[name].to_pylist())
                    if name in batch.texts
                    else [""] * len(values)
                    for name in ids
                ]
                _write(file, zip(*texts, *_columns(label, predictor(values)), strict=True))
    warnings = drift.far_from_training(moments_of(layout.columns), seen, spec.names)
    if empty_rows:
        warnings.append(f"{empty_rows} rows of nothing but separators got no prediction")
    return seen.rows, warnings


def _opened(out: str | BinaryIO) -> AbstractContextManager[BinaryIO]:
    """A file is replaced only once all is written. A stream, pipe or device is written to."""
    if not isinstance(out, str):
        return nullcontext(out)
    if os.path.exists(out) and not os.path.isfile(out):
        return open(out, "wb")
    return files.replacing(out if "://" in out else os.path.realpath(out))


def _request(folder: str, layout: Layout, form: Format) -> Request:
    """Reads as training did, but for the header and what the flags say."""
    names, path = layout.pack.names, files.join(folder, versions.CENSUS)
    if not files.exists(path):  # exported by a pipeline of the user's own
        return Request(names, format=form, positions=Positions(width=0, index={}), prefix="--")
    census = Census.model_validate_json(files.read(path))
    ids = (census.id,) if census.id else ()
    return Request(
        numbers=names,
        texts=ids,
        optional=frozenset(ids),
        gap_words=census.gap_words,
        format=census.file_format.model_copy(
            update={"header": None} | form.model_dump(exclude_unset=True)
        ),
        positions=census.positions or Positions(width=0, index={}),
        prefix="--",
    )


def _header(label: Label) -> list[str]:
    if label.task == "classification":
        return ["prediction", "probability"]
    if label.task == "interval":
        return ["start", "end", "confidence"]
    return [f"prediction_{name}" for name in label.names] if label.names[1:] else ["prediction"]


def _columns(label: Label, outputs: np.ndarray) -> Sequence[np.ndarray]:
    if label.task != "classification":
        return list(outputs.T.astype(str))
    classes = np.array([as_text(name) for name in label.classes], object)
    return [classes[outputs.argmax(axis=1)], outputs.max(axis=1).astype(str)]


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking text for a formula. Numbers such as -1 are left alone."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not labels.is_number(cell)
    return f"'{cell}" if formula else cell


def _write(file: BinaryIO, rows: Iterable[Iterable[str]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())
