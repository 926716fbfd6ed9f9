"""A config for a table, in which each row is an example."""

from typing import Any

from densepack.core.errors import InputError
from densepack.core.names import describe, expand
from densepack.reading.heading import ROW_NAME, Heading
from densepack.reading.request import Request
from densepack_pipelines.proposing.columns import Column, Preview, declared, runs
from densepack_pipelines.proposing.draft import Draft


def named(preview: Preview, label: str) -> list[Column]:
    """Returns the columns that `--label` names, or the one at that position."""
    heading = Heading(column.name for column in preview.columns)
    if label.isdecimal() and not heading.find(label) and int(label) < len(preview.columns):
        return [preview.columns[int(label)]]
    places = heading.locate(Request(numbers=expand([label])), preview.path)
    return [preview.columns[place] for place in places.values()]


def draft(preview: Preview, label: str | None, with_dates: bool) -> Draft:
    """Picks the label and the run of readings, and makes ids and side features of the rest."""
    chosen = named(preview, label) if label else [_likeliest_label(preview.columns)]
    others = [column for column in preview.columns if column not in chosen]
    groups = _readings(others)
    readings = [column for group in groups.values() for column in group]
    if not readings:
        raise InputError(
            f"{preview.path} has no numeric column beside the label; check --delimiter or, for "
            "readings in time, name their column of times with --set data.series.time=NAME"
        )
    expand(column.name for column in readings)  # This refuses too many.
    by_class = len(chosen) == 1 and (chosen[0].holds_classes or not chosen[0].is_numeric)
    task = "classification" if by_class else "regression"

    data: dict[str, Any] = {"label": declared(chosen)}
    if len(groups) > 1:
        data["channels"] = {name: declared(group) for name, group in groups.items()}
    else:
        data["columns"] = declared(readings)
    count = sum(column.list_length or 1 for column in readings)
    channels = f", in {len(groups)} channels" if "channels" in data else ""
    guesses = [
        f"Label: {_listed(chosen)}{'.' if label else ' (a guess; --label chooses another).'}",
        f"Task: {task}, from the label's values.",
        f"Columns: {_listed(readings)} ({count:,} readings{channels}).",
    ]
    taken = set(readings)
    rest = [column for column in others if column not in taken]
    ids = [
        c
        for c in rest
        if c.is_code or c.is_date or (not c.is_numeric and not _is_category(c) and c.distinct > 1)
    ]
    kinds = {c.name: _kind(c) for c in rest if c.distinct > 1 and (with_dates or not c.is_date)}
    features = {name: kind for name, kind in kinds.items() if kind}
    guesses += [f"Not readings: {_listed(rest)}."] if rest else []
    if ids:
        data["id"] = [column.name for column in ids] if ids[1:] else ids[0].name
        guesses.append(f"Ids, which `predict` copies to its output: {_listed(ids)}.")
    if features:
        data["features"] = features
        guesses.append(
            f"Side features: {describe(list(features))}. Remove any that gives the label away."
        )
    sections = {"data": data, "pack": {"fill": "mean", "scale": "z_score"}, "model": {"task": task}}
    return Draft(sections, guesses)


def _readings(columns: list[Column]) -> dict[str, list[Column]]:
    """Returns each channel's columns. Groups that are not equally long make one channel."""
    groups = {column.name: [column] for column in columns if column.list_length} or runs(columns)
    lengths = {group[0].list_length or len(group) for group in groups.values()}
    if len(lengths) == 1:
        return groups
    if groups and next(iter(groups.values()))[0].list_length:
        return {"": max(groups.values(), key=lambda group: group[0].list_length)}
    return {
        "": [c for group in groups.values() for c in group] or [c for c in columns if c.is_quantity]
    }


def _likeliest_label(columns: list[Column]) -> Column:
    """Returns a column with a label's name, or else one of few values that is not a reading."""
    usable = [
        c for c in columns if not c.is_code and not c.is_date and (c.is_numeric or c.holds_classes)
    ]
    in_runs = {column for run in runs(columns).values() for column in run}
    words = [c for c in usable if not c.is_numeric and c not in in_runs]
    apart = [c for c in usable if c not in in_runs and c.distinct > 1] if in_runs else []
    usable = apart or usable or columns
    ends = sorted((c for c in (usable[0], usable[-1]) if c.holds_classes), key=lambda c: c.distinct)
    return ([c for c in columns if c.is_named_label] or ends or words or usable)[0]


def _is_category(column: Column) -> bool:
    return column.distinct <= len(column.filled) / 2


def _kind(column: Column) -> str | None:
    if column.is_date:
        return "calendar"
    if column.is_quantity:
        return None if column.words else "number"
    return "category" if _is_category(column) and column.name != ROW_NAME else None


def _listed(columns: list[Column]) -> str:
    return describe([column.name for column in columns])
