"""Batches from a file as labelled training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from densepack import gaps, labels
from densepack.errors import InputError
from densepack.reading.delimited import TextPiece
from densepack.reading.request import Piece, Request
from densepack.recipe import Data, Format, Recipe


@dataclass
class Rows:
    """The rows of a batch that have a label."""

    numbers: np.ndarray  # float32 [rows, columns + numeric labels]; NaN for a gap
    classes: np.ndarray | None  # the class names, for classification
    keys: pa.Array | None  # the split's column, if it has one
    rounding: np.ndarray  # for each column, the most that float32 changed a value
    reach: tuple[np.ndarray, np.ndarray]  # each column's least and greatest value before that
    unlabelled: int
    problems: list[str]


def file_format(data: Data) -> Format:
    """Returns the part of `data` that says how text files are written."""
    return Format(**data.model_dump(include=set(Format.model_fields)))


def training_request(recipe: Recipe) -> Request:
    """Returns what training asks of each file."""
    data = recipe.data
    by_class = recipe.model.task == "classification"
    numbers = data.names + (() if by_class else data.labels)
    texts = [*(data.labels if by_class else ()), data.split.column, data.id]
    if both := set(texts).intersection(numbers):
        raise InputError(f"{both.pop()} cannot be both a reading and the id or the split's column")
    return Request(
        numbers=numbers,
        texts=tuple(dict.fromkeys(filter(None, texts))),
        gap_words=gap_words(data),
        format=file_format(data),
    )


def gap_words(data: Data) -> tuple[str, ...]:
    """Returns the entries of `data.missing` that are not numbers."""
    return tuple(word for word in data.missing if not labels.is_number(word))


def map_distinct(texts: pa.Array, function: Callable[[str], Any], dtype: type) -> np.ndarray:
    """Maps a column, calling the function once for each distinct text."""
    encoded = texts.dictionary_encode()
    mapped: np.ndarray = np.array(list(map(function, encoded.dictionary.to_pylist())), dtype)
    return mapped[encoded.indices.to_numpy()]


def read(piece: Piece, recipe: Recipe) -> Iterator[Rows]:
    """Yields a piece's labelled rows."""
    data = recipe.data
    decimal = piece.dialect.decimal if isinstance(piece, TextPiece) else None
    for batch in piece.batches():
        numbers = gaps.as_nan(batch.numbers, data.missing_numbers)
        np.copyto(batch.numbers, np.nan, where=np.isnan(numbers))
        classes, targets = None, numbers[:, len(data.names) :]
        if recipe.model.task == "classification":
            texts = batch.texts[data.labels[0]]
            classes = map_distinct(texts, lambda text: labels.class_name(text, decimal), object)
            labelled = classes != ""
        elif recipe.model.task == "regression":
            labelled = ~np.isnan(targets).all(axis=1)
        else:
            labelled = np.ones(len(numbers), bool)
            batch.problems += _bad_intervals(targets, data.length, piece.path)
        keys = (
            batch.texts[data.split.column].filter(pa.array(labelled)) if data.split.column else None
        )
        yield Rows(
            numbers=numbers if labelled.all() else numbers[labelled],
            classes=None if classes is None else classes[labelled],
            keys=keys,
            rounding=_greatest(np.abs(batch.numbers - numbers)),
            reach=(np.fmin.reduce(batch.numbers, axis=0, initial=np.nan), _greatest(batch.numbers)),
            unlabelled=int((~labelled).sum()),
            problems=batch.problems,
        )


def _greatest(values: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(values, axis=0, initial=np.nan)


def _bad_intervals(targets: np.ndarray, length: int, path: str) -> list[str]:
    start, end = targets.T
    fine = np.isnan(targets).all(axis=1) | ((start >= 0) & (start < end) & (end <= length + 1))
    return [
        f"{path}: {start:g} to {end:g} is no interval; start and end are positions in the row, "
        f"from 0 to {length}, with start before end, or both blank"
        for start, end in targets[~fine][:1]
    ]
