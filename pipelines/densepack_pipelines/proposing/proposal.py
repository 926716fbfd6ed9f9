"""Drafts configs for a file, and returns the first that `densepack check` would accept."""

import itertools
import posixpath
import re
import tempfile
from collections import Counter
from collections.abc import Iterator

import pyarrow.compute as pc

from densepack.artifacts.windows import WindowSpec
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.names import describe, expand, fold
from densepack.ingest import opening, questions
from densepack.ingest.base import Ingest
from densepack.ingest.profile import DataProfile
from densepack.reading.numbers import flag_pattern, flags_of, is_numeric
from densepack.reading.request import Request
from densepack.reading.times import DAY_COUNT
from densepack.series.remedies import Mendable
from densepack.settings.data import Data
from densepack.settings.format import Format
from densepack_pipelines import layers
from densepack_pipelines.config import load_config
from densepack_pipelines.proposing import series, tables, times
from densepack_pipelines.proposing.columns import Column, Preview, runs
from densepack_pipelines.proposing.draft import Draft

_MOST_WORDS = 5
_FEW_WINDOWS = 100_000
_ON_PRETRAINED = (
    "pretrained: amazon/chronos-2  # It often helps on few or short series. It downloads 478 MB, "
    "is slow, and needs densepack[pretrained]."
)
_ON_HOLIDAYS = (
    "Holidays: if the readings follow the working week, set data.series.holidays to their "
    "country or region, such as DE or US-CA."
)


def propose(path: str, label: str | None, form: Format, settings: list[str]) -> Draft:
    """Reads all the data. `settings` are `--set` values, which win over the guesses."""
    given = layers.of_mapping({"data": {"path": path, **form.model_dump(exclude_unset=True)}})
    for setting in settings:
        given = layers.merge(given, layers.of_setting(setting))
    data = given["data"]
    form = Format.model_validate({key: data[key] for key in Format.model_fields if key in data})
    names = expand([label]) if label and not label[0].isdecimal() else ()
    preview = Preview.of(path, Request(texts=names, format=form, prefix="--"))
    if preview.horizon and not label:
        given = layers.merge({"data": {"window": {"horizon": preview.horizon}}}, given)
        data = given["data"]
    _ask_about_flags(preview, data)
    faults = []
    for draft in _drafts(preview, label, form, _section(data, "series")):
        header = (
            "the file names its columns"
            if preview.has_header
            else "none, so columns are named by position, from 0"
        )
        draft.guesses.insert(0, f"Header: {header}.")
        start: layers.Layer = {"name": _name(path), "data": {"path": data["path"]}}
        if units := {column.name: column.unit for column in preview.columns if column.unit}:
            start["data"]["units"] = units
            draft.guesses.append(
                f"Units, which are taken off the numbers: {describe(sorted(set(units.values())))}."
            )
        draft.sections = layers.merge(layers.merge(start, draft.sections), given)
        try:
            _try_or_aggregate(draft, preview, data)
        except InputError as fault:
            faults.append(fault)
        else:
            return draft
    advice = "`init` takes a setting as --set KEY=VALUE, and a label as --label."
    if isinstance(last := faults[-1], Mendable) and last.settings:
        flags = " ".join(f"--set data.series.{key}={value}" for key, value in last.settings.items())
        advice = f"`init` takes such settings as flags, as in {flags}"
    raise InputError(f"{last}\nNo config was written. {advice}")


def _ask_about_flags(preview: Preview, given: layers.Layer) -> None:
    """A letter after a number may be a remark, as statistical offices add, or mean thousands."""
    mixed = (column for column in preview.columns if len(column.words) < len(column.filled))
    columns = [*mixed, *itertools.chain(*runs(preview.columns).values())]
    flagged = {word: flags for c in columns for word in c.words if (flags := flags_of(word))}
    if flagged and "flags" not in given:
        letters = "".join(sorted({*"".join(flagged.values())}))
        raise InputError(
            f"{preview.path} has letters after some numbers, as in {next(iter(flagged))!r}. If "
            f"they are flags, such as p for provisional, give --set data.flags={letters} to read "
            "the numbers alone. If they change a number's size, convert it in the file"
        )


def _ask_about_day_counts(preview: Preview, window: WindowSpec, data: Data) -> None:
    """A spreadsheet saves 1 January 2024 as 45292, unless its cell has the format of a date."""
    assert data.series
    cells = [column.cells[0] for column in preview.columns if column.name in data.series.time]
    first = next(iter(cells or expand(data.series.across)), "")
    if not window.frequency.has_dates and DAY_COUNT.fullmatch(first):
        raise Mendable(
            f"the time {first} may be a spreadsheet's count of days; format the times as dates and "
            f"save again or, if they only count steps, set data.series.every: {window.every}",
            {"every": window.every},
        )


def _section(data: layers.Layer, key: str) -> layers.Layer:
    return data[key] if isinstance(data.get(key), dict) else {}


def _drafts(
    preview: Preview, label: str | None, form: Format, given: layers.Layer
) -> Iterator[Draft]:
    """Yields the likeliest draft first. A table is no fallback for a forecast."""
    labels = (
        tables.named(preview, label)
        if label
        else [c for c in preview.columns if _is_the_label(c, preview.columns)]
    )
    first = labels[0] if labels else None
    drafts = [series.draft(preview, first, given, static) for static in (True, False)]
    if drafts[0] and not labels[1:]:
        yield from filter(None, drafts[:1] if drafts[0] == drafts[1] else drafts)
        if not labels:
            return
    if not label and form.header is None and _has_a_column_for_each_id(preview):
        raise InputError(
            f"{preview.path} seems to have a column for each series, and no time; say when its "
            'rows are, as in --set "data.series.start=2024-03-01 00:00" '
            "--set data.series.every=5min. "
            "If it is a table, give --label, and --header (data.header in a config)"
        )
    yield tables.draft(preview, label, with_dates=True)
    if any(column.is_date for column in preview.columns):  # Its dates may be ambiguous.
        yield tables.draft(preview, label, with_dates=False)


def _is_the_label(column: Column, columns: list[Column]) -> bool:
    """Beside a time, `y` and `target` are also the usual names of what is to be forecast."""
    if not (column.is_named_label and column.holds_classes):
        return False
    time = times.find(columns, is_forecast=True)
    if (
        not time
        or not column.is_quantity
        or fold(column.name) not in series.TARGET_NAMES
        or runs(columns)
    ):
        return True
    has_others = any(c.is_quantity and c not in (column, *time) for c in columns)
    return has_others and column.distinct == 2 and fold(time[0].name) != "ds"


def _has_a_column_for_each_id(preview: Preview) -> bool:
    columns = preview.columns
    ids = [int(c.name) for c in columns if c.name.isdecimal() and not c.holds_classes]
    return preview.has_header and len(ids) > 0.9 * len(columns) > 2 and ids != sorted(ids)


def _try_or_aggregate(draft: Draft, preview: Preview, given: layers.Layer) -> None:
    """Irregular times can mean only one thing, unless the user has chosen the step."""
    try:
        _try(draft, preview, given)
    except Mendable as fault:
        if not fault.is_irregular or "every" in _section(given, "series"):
            raise
        found = draft.sections["data"]["series"]
        found |= {"aggregate": found.get("aggregate", "mean"), "every": fault.settings["every"]}
        draft.guesses.append(
            "Times: irregular, so every: {every} and aggregate: {aggregate} combine the readings "
            "of each period. For counts, set aggregate to sum.".format(**found)
        )
        _try(draft, preview, given)


def _try(draft: Draft, preview: Preview, given: layers.Layer) -> None:
    """Completes a draft from the whole of the data, or raises what `check` would."""
    data = draft.sections["data"]
    given_window = _section(given, "window")
    if "horizon" in given_window and "history" not in given_window:
        data["window"]["history"] = given_window["horizon"]  # It is chosen below.
    config = load_config(draft.sections)
    if words := _words_among_readings(preview, config.data):
        data["missing"] = [*config.data.missing, *words]
        draft.warnings.append(
            f"the readings hold {describe(words)}, which the config lists in data.missing as gaps; "
            f"if a word stands for a value, put it in data.replace, as in {{{words[0]}: 40}}"
        )
    if config.data.horizon:
        asked = config.data.horizon if "horizon" in given_window else None
        window = series.window_for(load_config(draft.sections).data, asked)
        if "history" in given_window:
            window.pop("min_history", None)
        data["window"] = window | {k: v for k, v in given_window.items() if k != "horizon"}
    ingest, profile = _read(draft)
    if markers := [f"{marker:g}" for marker in questions.gap_markers(profile, ingest.job)]:
        data["missing"] = [*ingest.job.data.missing, *markers]
        draft.warnings += [
            f"{marker} lies apart from the other readings, so the config has data.missing: "
            f"[{marker}]; if it is a reading, move it to data.not_missing"
            for marker in markers
        ]
        ingest, profile = _read(draft)
    lopsided = (
        not profile.rows["eval"]
        or len(profile.classes_in("train")) == 1
        or not profile.rows["train"]
    )
    if lopsided and not profile.problems and not {"split", "series"} & data.keys():
        data["split"] = "order"  # Of a few rows, a hash may hold a whole class out.
        ingest, profile = _read(draft)
    ingest.verify(profile)
    record = ingest.record(profile)
    if record.window and "every" not in _section(given, "series"):
        _ask_about_day_counts(preview, record.window, ingest.job.data)
    if record.window:
        data["series"]["every"] = record.window.every
    if config.data.horizon:
        text = "Window: {history} readings in, {horizon} out, with a reading every {every}."
        draft.guesses.append(text.format(**data["window"], every=data["series"]["every"]))
    if record.window and record.window.horizon and "holidays" not in data["series"]:
        draft.guesses += [_ON_HOLIDAYS] if "week" in record.window.frequency.seasons else []
    if record.window and record.window.horizon and "pretrained" not in draft.sections["model"]:
        draft.offers = [_ON_PRETRAINED] if sum(record.rows.values()) <= _FEW_WINDOWS else []
    draft.guesses += [f"Note: {note}." for note in record.notes]
    draft.warnings += record.warnings


def _read(draft: Draft) -> tuple[Ingest, DataProfile]:
    with tempfile.TemporaryDirectory() as scratch:
        ingest = opening.open_data(load_config(draft.sections), Workspace(scratch))
        return ingest, ingest.run(None)


def _words_among_readings(preview: Preview, data: Data) -> list[str]:
    """Returns words such as `Low`, if they are few. What holds a digit is a slip to be mended."""
    readings = [column for run in runs(preview.columns).values() for column in run]
    readings = readings or [column for column in preview.columns if column.is_quantity]
    readings = [column for column in readings if column.is_numeric]
    words = Counter(word for column in readings for word in column.words)
    if data.series and data.series.time and (names := expand(data.series.values)):
        words = Counter()  # The first lines of the long form show only one series' start.
        for texts in preview.whole([data.series.time[0], *names]):
            for cells in (texts[name] for name in names):
                words.update(cells.filter(pc.match_substring_regex(cells, r"^\D+$")).to_pylist())
    if data.flags:
        words = Counter(re.sub(flag_pattern(data.flags), "", word) for word in words.elements())
    known = set(map(fold, (*data.gap_words, *data.replace)))
    found = [w for w, n in words.items() if n > 1 and not re.search(r"\d", w) and not is_numeric(w)]
    found = sorted(word for word in found if fold(word) not in known)
    return found if len(found) <= _MOST_WORDS else []


def _name(path: str) -> str:
    stem = posixpath.basename(re.split(r"[*?\[]", path)[0].rstrip("/")).split(".")[0]
    name = re.sub(r"[^a-z0-9]+", "-", stem.lower())[:50].strip("-")
    return name if name[:1].isalpha() else f"data-{name}".strip("-")
