"""`report.html`: what a run did, and what its model and its data are like."""

from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
import yaml

from densepack import framings
from densepack.artifacts.curves import Curves
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout, moments_of
from densepack.artifacts.scores import Scores
from densepack.artifacts.summary import Summary, figure
from densepack.job.resolved import Job
from densepack.packing import arithmetic
from densepack.packing.scaling import fitted_scaling
from densepack.reporting import plots, templates, worst
from densepack.reporting.templates import Chapter
from densepack.series.axis import Axis

_ROWS_SHOWN = 30


@dataclass
class Trained:
    """What there is to show of a model."""

    scores: Scores
    predictions: pd.DataFrame
    curves: Curves | None
    blocks: dict[str, float]  # These two are the results of `importance.measure`.
    other_inputs: dict[str, float]


@dataclass
class Material:
    """All that the page is made from."""

    name: str
    job: Job
    summary: Summary
    record: IngestRecord
    layout: Layout
    rows: Rows  # A sample of the training rows.
    shift: list[float | None]  # Of each column, since the served model.
    trained: Trained | None = None


def render(material: Material) -> str:
    """Returns the page."""
    config, summary = material.job.as_config(), material.summary
    lists = {
        "Changes since the served model's data": summary.drift,
        "Warnings": summary.warnings,
        "Notes": summary.notes,
    }
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        chapters = [*(_on_the_model(material, material.trained) if material.trained else ())]
        return templates.fill(
            "report.html.j2",
            lists,
            [*chapters, _on_the_data(material)],
            name=material.name,
            summary=material.summary,
            record=material.record,
            layout=material.layout,
            config=yaml.safe_dump(
                config, sort_keys=False, allow_unicode=True, default_flow_style=None
            ),
        )


def _on_the_model(material: Material, trained: Trained) -> list[Chapter]:
    job, scores, lines = material.job, trained.scores, trained.predictions
    task = job.task(material.layout)
    errors = Chapter("Where the model goes wrong", f"A row's error is the {task.error_name}.")
    errors.figures = {
        title: plots.drawn_by(draw) for title, draw in task.plots(scores, lines).items()
    }
    errors.tables = task.text_tables(scores) | worst.worst_slices(job, scores, lines)
    if (rows := worst.worst_rows(job, lines))[1:]:
        errors.tables["The worst rows"] = rows

    matters = Chapter("What matters", "No reading or side feature lowers the model's error.")
    ranked = sorted(material.summary.importance.items(), key=lambda entry: -entry[1])
    if not ranked:
        matters.text = "This is not measured for a pretrained model, which would take too long."
    elif ranked[0][1] > 0:
        matters.text = (
            f"The model depends most on {_in_words(ranked[0][0], job, trained)}. Each figure is "
            "how much the mean error rises when that input is shuffled among a sample of the eval "
            "rows."
        )
        if any(trained.blocks.values()):
            matters.figures["Along the row"] = plots.bars(trained.blocks, "rise in error")
        listed = [
            (n, rise) for k, (n, rise) in enumerate(ranked) if k < 3 or n in trained.other_inputs
        ]
        matters.tables["By input"] = [
            ["input", "rise in error"],
            *([n, figure(r)] for n, r in listed),
        ]

    training = Chapter("Training")
    if trained.curves and trained.curves.lines:
        training.figures["Learning curves"] = plots.learning(trained.curves)
    if candidates := material.summary.candidates:
        training.tables["The candidates, on the validation windows"] = [
            ["candidate", f"{job.model.loss}, in each series' spread"],
            *([name, figure(loss)] for name, loss in candidates.items()),
        ]
    if tuned := material.summary.tuned:
        body = (
            [key, "its default" if value is None else str(value)] for key, value in tuned.items()
        )
        training.tables["What tuning chose"] = [["key", "value"], *body]
    forecasts = templates.forecasts_to_pick(task.plots_by_series(scores, lines))
    return [
        *forecasts,
        errors,
        matters,
        *([training] if training.figures or training.tables else []),
    ]


def _in_words(name: str, job: Job, trained: Trained) -> str:
    """A forecast's readings are named by their age, which alone makes no sentence."""
    if not job.data.horizon or name not in trained.blocks:
        return name
    if name == "now":
        return "the newest reading"
    return f"the readings from {name}" if " to " in name else f"the reading at {name}"


def _on_the_data(material: Material) -> Chapter:
    layout, spec, values = material.layout, material.layout.pack, material.rows.values
    job, names = material.job, framings.of(material.job).positions(spec)
    classes = material.rows.columns[job.data.labels[0]] if job.task.has_classes else None
    title = f"The mean row and its spread, in {len(values):,} training rows"
    chapter = Chapter("The data")
    if (health := material.record.health) and health.traces and material.record.window:
        times = Axis.of(material.record.window).as_plotted
        shown = f"{len(health.traces)} of {len(health.norms):,} series"
        heading = f"The readings over time, in {shown} (gaps in red, findings in orange)"
        chapter.figures[heading] = plots.over_time(health, times)
    if not job.data.horizon:  # Windows start at every time of day, so their mean is flat.
        chapter.figures[title] = plots.mean_rows(values, classes, spec, names)
    moments = moments_of(layout.columns)
    if (gap_rate := 100 - 100 * moments.count / moments.rows).any():
        chapter.figures["Gaps by position"] = plots.by_position(
            gap_rate, names, "% of training rows"
        )
    else:
        chapter.text = "The training rows have no gaps."
    if layout.raw:
        raw = values[:: max(1, len(values) // _ROWS_SHOWN)][:_ROWS_SHOWN]
        packed = arithmetic.apply(raw, fitted_scaling(layout), spec)[spec.key].numpy()
        packed = packed.reshape(len(raw), spec.length, spec.depth).swapaxes(1, 2).reshape(raw.shape)
        chapter.figures["Some rows, before and after packing"] = plots.before_and_after(
            raw, packed, names
        )
    if (np.abs(shift := np.array(material.shift, float)) > 1e-4).any():
        title = "Drift by position: the mean, against the served model's data"
        chapter.figures[title] = plots.by_position(shift, names, "standard deviations")
    return chapter
