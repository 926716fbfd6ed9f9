"""Scores a model of a table's rows, or of a series' days, on those that it has not learned."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from densepack.artifacts import reference
from densepack.artifacts.examples import Rows
from densepack.artifacts.reference import Reference
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.framings.day import DayFraming
from densepack.ingest import labels
from densepack.job.resolved import Job
from densepack.reading.dataset import first_table
from densepack.series.findings import Findings
from densepack.series.health import HealthCheck
from densepack.serving import sources
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.watching.scored import Scored, kept


def scored(model: PushedModel, query: Query, workspace: Workspace) -> Scored:
    """A row counts as learned if a training row had the very same readings."""
    job, task, known = _job(model), model.task, Reference.find(model.version.folder)
    found, parts = Scored(task, "labelled rows that it has not learned"), []
    if not known:
        found.warnings.append("this version does not know its training rows, so any are scored too")
    batches = (
        _days(model, job, query, workspace, found) if job.window else _table(model, job, query)
    )
    learned = np.sort(known.learned if known else Reference().learned)
    for rows, decimal, columns in batches:
        chosen, profile = labels.labelled(rows, job, decimal, lambda _: "a row")
        if profile.problems:
            raise InputError(profile.problems[0])
        chosen &= ~reference.are_among(rows.values, learned)
        if len(rows := rows[chosen]):
            columns = {name: cells[chosen] for name, cells in columns.items()}
            parts.append(kept(task, rows, model.predict(rows), **columns))
    found.rows = Rows.joined(parts) if parts else found.rows
    return found


def lacks_labels(model: PushedModel, query: Query) -> bool:
    """Whether the data should hold the label's columns, and its first file has none of them."""
    if model.layout.history or (job := _job(model)).data.label_file:
        return False
    request = replace(sources.request_for(query, model.record), texts=job.data.labels)
    table = first_table(str(query.data), replace(request, optional=frozenset(request.texts)))[1]
    return not any(map(table.heading.find, job.data.labels))


def _job(model: PushedModel) -> Job:
    label = model.layout.trained_label
    data = model.data or {"label": label.names, "columns": model.layout.pack.names}
    return Job.resolved({"data": data, "model": {"task": label.task}}, model.record)


_Batches = Iterator[tuple[Rows, str | None, dict[str, np.ndarray]]]  # With their decimal mark.


def _table(model: PushedModel, job: Job, query: Query) -> _Batches:
    source = sources.of_table(query, model.layout, model.record, labels.kinds(job))
    for part in source.parts:
        for _, rows in source.read(part, Findings()):
            times = [rows.columns[name] for name in job.data.features_of("calendar")]
            days = {"day": times[0].astype("U10").astype(object)} if times else {}
            yield rows, part.convert.marks.decimal, days


def _days(
    model: PushedModel, job: Job, query: Query, workspace: Workspace, found: Scored
) -> _Batches:
    """Also adds to `found` what there is to say of the series."""
    assert model.record
    more = {} if job.data.label_file else labels.kinds(job)
    loaded = sources.of_series(query, model, workspace, None, more)
    panel = loaded.panel
    framing = DayFraming(panel.spec)
    cutting = framing.for_scoring(panel, job)
    check = HealthCheck.of(panel, known=model.record.health, keeps_every_episode=True)
    numbers = {extent.key: number for number, extent in enumerate(panel.catalog)}
    findings = Findings()
    for part in panel.parts(cutting.reach):
        for rows in cutting.read(part, check, findings):
            keys = zip(*(rows.columns[name] for name in panel.spec.keys), strict=True)
            series = np.array([numbers[key] for key in keys] or [0] * len(rows), int)
            columns = {"series": series, "day": framing.index(rows)["date"]}
            yield rows, loaded.files.dataset.decimal, columns
    found.series = [extent.name for extent in panel.catalog]
    found.broken = check.broken(check.completed(findings))
    found.last_period = panel.periods[-1]
    found.warnings += loaded.warnings + cutting.warnings
