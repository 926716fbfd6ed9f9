"""`monitor.html`."""

import functools

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from densepack.artifacts.monitoring import PAGE, Monitoring
from densepack.artifacts.scores import Metrics
from densepack.artifacts.summary import figure
from densepack.core import files
from densepack.reporting import plots, templates
from densepack.reporting.templates import Chapter, TextRows
from densepack.tasks.base import Task

_DAYS_SHOWN, _SERIES_SHOWN = 14, 12


def publish(found: Monitoring, task: Task, root: str) -> None:
    """Writes the page and `monitor.json` into a root."""
    lists = {"Series that seem broken": found.broken, "Warnings": found.warnings}
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        html = templates.fill("monitor.html.j2", lists, _chapters(found, task), found=found)
    files.write(files.join(root, PAGE), html, "text/html")
    found.write(root)


def _chapters(found: Monitoring, task: Task) -> list[Chapter]:
    days, series = Chapter(f"By {found.period}"), Chapter("By series")
    if len(found.by_day) > 1:
        for name in (n for n in (task.metrics[0], "skill", "coverage") if n in found.metrics):
            draw = functools.partial(_draw, found, name)
            days.figures[f"{name} by {found.period}"] = plots.drawn_by(draw)
    if found.by_day:
        latest = list(found.by_day.items())[::-1][:_DAYS_SHOWN]
        days.tables[f"The latest {found.period}s"] = _table(found.period, latest, found)
    if len(found.by_series) > 1:
        ranked = sorted(found.by_series.items(), key=lambda entry: -task.badness(entry[1]))
        series.tables["The worst series"] = _table("series", ranked[:_SERIES_SHOWN], found)
    forecasts = templates.forecasts_to_pick(found.pictures)
    return forecasts + [chapter for chapter in (days, series) if chapter.tables]


def _table(title: str, entries: list[tuple[str, Metrics]], found: Monitoring) -> TextRows:
    body = [
        [name, f"{own['rows']:,.0f}", *(figure(own.get(metric)) for metric in found.metrics)]
        for name, own in entries
    ]
    return [[title, "rows", *found.metrics], *body]


def _draw(found: Monitoring, name: str, axes: Axes) -> None:
    axes.plot(np.array([day.get(name) for day in found.by_day.values()], float), ".-", label="now")
    if (expected := found.expected.get(name)) is not None:
        axes.axhline(expected, color="gray", ls="--", label="eval rows")
    plots.name_positions(axes, list(found.by_day))
    axes.set(ylabel=name, ylim=min(0, axes.get_ylim()[0]))
    axes.legend()
