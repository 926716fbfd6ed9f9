"""Which columns tell one series from another."""

import itertools
from collections import defaultdict
from contextlib import suppress

import numpy as np

from densepack.reading.numbers import is_numeric
from densepack_pipelines.proposing.columns import Column, Preview, runs

_MOST_KEYS, _MOST_BLOCKS = 3, 100_000
_SHORTEST_BLOCK = 10  # Of the lines of one series, in a file that is sorted by its key.


def find(
    preview: Preview, times: list[Column], names: list[Column], numbers: list[Column], guess: bool
) -> tuple[list[Column], list[Column]]:
    """Returns the series' key, and any columns that only number the series again.

    Args:
        preview: The first rows.
        times: The columns of the time.
        names: The other columns of text and codes.
        numbers: Those that may be readings.
        guess: Whether any text that never changes in the first rows is taken for a key.
    """

    def share_apart(keys: tuple[Column, ...]) -> float:
        lines = list(zip(*(column.cells for column in (*times, *keys)), strict=False))
        return len(set(lines)) / len(lines)

    found = {c for c in names if not c.in_file or (c.distinct == 1 and (guess or c.is_key))}
    constant = [c for c in (*names, *numbers[:10]) if c.distinct <= 1 and c.in_file]
    starts = _sorted_by(preview, times[0], constant)
    named = set().union(*(rows for column, rows in starts.items() if column in names))
    again = [column for column, rows in starts.items() if column in numbers and rows <= named]
    found.update(starts.keys() - again)
    varying = [c for c in names if c.in_file and 1 < c.distinct <= len(c.cells) / 2]
    if share_apart(()) >= 0.6:  # A few times come twice, or each series has times of its own.
        values = [] if runs(preview.columns) else numbers[:1]  # Classes separate rows too.
        found.update(c for c in varying if c.is_key or _separates(c, values))
    else:
        varying = [c for c in names if c.in_file and c.distinct > 1]
        varying += [c for c in numbers[:10] if c.holds_classes]
        sizes = range(1, _MOST_KEYS + 1)
        choices = (keys for n in sizes for keys in itertools.combinations(varying[:10], n))
        of_events = [c for c in varying if c.is_key and c.distinct <= len(c.cells) / 10]
        found.update(next((keys for keys in choices if share_apart(keys) >= 0.9), of_events))
    return [column for column in (*names, *numbers) if column in found], again


def _separates(column: Column, values: list[Column]) -> bool:
    """Whether the readings move far less from line to line within each of a column's values."""
    by_key, together = defaultdict(list), []
    for key, cell in zip(column.cells, values[0].cells if values else (), strict=False):
        with suppress(ValueError):
            together.append(float(cell.replace(",", ".")))
            by_key[key].append(together[-1])
    moves = [np.nansum(np.abs(np.diff(part))) for part in (together, *by_key.values())]
    return sum(moves[1:]) < moves[0] / 2


def _sorted_by(preview: Preview, time: Column, columns: list[Column]) -> dict[Column, set[int]]:
    """Returns the columns that hold each value for a long block of lines, and where those start."""
    blocks = {column: dict[int, str]() for column in columns}
    lines = 0
    for texts in preview.whole(time.name, (c.name for c in columns)) if columns else ():
        for column, starts in list(blocks.items()):
            encoded = texts[column.name].dictionary_encode()
            for row in np.flatnonzero(np.diff(encoded.indices, prepend=-1))[:_MOST_BLOCKS].tolist():
                if (text := encoded[row].as_py()) != next(reversed(starts.values()), None):
                    starts[lines + row] = text
            if len(starts) >= _MOST_BLOCKS:
                del blocks[column]
        lines += len(texts[time.name])
    return {c: set(starts) for c, starts in blocks.items() if _are_series(c, starts, lines)}


def _are_series(column: Column, blocks: dict[int, str], lines: int) -> bool:
    """A number that comes back, such as a flag's, is a reading."""
    texts = list(blocks.values())
    if len(texts) < 2 or (
        all(map(is_numeric, texts)) and (len(set(texts)) < len(texts) or not column.filled)
    ):
        return False
    return (np.diff([*blocks, lines]) < _SHORTEST_BLOCK).mean() <= 0.1
