"""Makes training rows of rows whose label is still as the file has it."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from densepack.artifacts.examples import Rows
from densepack.core import gaps, spelling
from densepack.ingest.profile import DataProfile
from densepack.job.resolved import Job
from densepack.reading.cells import map_distinct
from densepack.settings.data import FeatureKind


def kinds(job: Job) -> dict[str, FeatureKind]:
    """Returns how the label's columns are read, in the terms of `Context`."""
    kind: FeatureKind = "category" if job.task.has_classes else "number"
    return dict.fromkeys(job.data.labels, kind)


def labelled(
    rows: Rows, job: Job, decimal: str | None, place: Callable[[int], str]
) -> tuple[np.ndarray, DataProfile]:
    """Tidies the label and the number features in place, and returns which rows have a label."""
    data, task, found = job.data, job.task, DataProfile()
    labels = task.label_features(data)
    marked = {"missing features": data.features_of("number")}
    marked["missing targets"] = labels if task.label_in_units else ()
    for kind, names in marked.items():
        for name in names:
            before = rows.columns[name]
            rows.columns[name] = gaps.as_nan(before, data.missing_numbers)
            found.counts[kind] += int((np.isfinite(before) & np.isnan(rows.columns[name])).sum())

    if task.has_classes:
        cells = pa.array(rows.columns[labels[0]], pa.string())
        classes = {c: data.class_name(c, decimal) for c in cells.unique().to_pylist()}
        spelling.check_count(len(set(classes.values())) - 1)
        found.spellings = {(name, cell) for cell, name in classes.items()}
        rows.columns[data.labels[0]] = map_distinct(cells, classes.__getitem__)
        chosen = rows.columns[data.labels[0]] != ""
    else:
        targets = rows.numbers(labels)
        faults = task.label_faults(targets, job.spec.length)
        found.problems = [f"{place(row)}: {fault}" for row, fault in faults.items()]
        chosen = task.labelled(targets)
    found.counts["unlabelled"] = int((~chosen).sum())
    return chosen, found
