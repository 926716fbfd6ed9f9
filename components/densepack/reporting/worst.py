"""The tables that say where a model is at its worst."""

import numpy as np
import pandas as pd

from densepack.artifacts.scores import Scores
from densepack.artifacts.summary import figure
from densepack.job.resolved import Job
from densepack.reporting.templates import TextRows

_SHOWN = 8
_MOST_GROUPS = 5000


def worst_slices(job: Job, scores: Scores, lines: pd.DataFrame) -> dict[str, TextRows]:
    """Returns a table for each slice, and for each other category that the model knows."""
    task, found = job.task, {}
    for name, by_value in scores.slices.items():
        large = [v for v, m in by_value.items() if (m["rows"] or 0) >= job.evaluation.min_rows]
        defined = [v for v in large or by_value if np.isfinite(task.badness(by_value[v]))]
        ranked = sorted(defined, key=lambda value: -task.badness(by_value[value]))
        body = [
            [
                value,
                f"{by_value[value]['rows']:,.0f}",
                *(figure(by_value[value][m]) for m in scores.metrics),
            ]
            for value in ranked[:_SHOWN]
        ]
        title = f"{name} at the origin" if name in job.slices_ahead.values() else name
        found[title] = [[name, "rows", *scores.metrics], *body]
    for name in job.data.features_of("category"):
        column = _column(name, lines)
        if name not in found and column in lines and 1 < lines[column].nunique() <= _MOST_GROUPS:
            groups = lines.groupby(column)
            means = groups[["error", "naive_error"]].mean().nlargest(_SHOWN, "error")
            rows = groups.size() // (job.data.horizon or 1)
            body = [[v, f"{rows[v]:,}", *map(figure, errors)] for v, errors in means.iterrows()]
            found[name] = [
                [name, "rows", f"mean {task.error_name}", "of the naive baseline"],
                *body,
            ]
    return {f"The worst values of {name}": table for name, table in found.items() if table[1:]}


def worst_rows(job: Job, lines: pd.DataFrame) -> TextRows:
    """Returns the lines with the largest errors. Of a forecast, each series and day gives one."""
    worst = lines.nlargest(5000, "error")
    if job.data.horizon:
        keys = [_column(name, lines) for name in job.data.ids]
        worst = worst[~worst.assign(time=worst["time"].str[:10]).duplicated([*keys, "time"])]
    hidden = [name for name in lines if name.startswith("probability_") or name == "naive_error"]
    worst = worst.drop(columns=hidden).head(_SHOWN)
    worst = worst if worst.shape[1] <= 12 else worst.iloc[:, [*range(11), -1]]

    def shown(cell: object) -> str:
        if isinstance(cell, float | np.floating):
            return "" if np.isnan(cell) else figure(float(cell))
        return str(cell)

    return [list(worst.columns), *([*map(shown, row)] for row in worst.itertuples(index=False))]


def _column(name: str, lines: pd.DataFrame) -> str:
    return f"id_{name}" if f"id_{name}" in lines else name
