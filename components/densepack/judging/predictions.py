"""`eval_predictions.parquet`: the ids, the truth and the prediction of the eval rows."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples, scores
from densepack.artifacts.examples import Rows, RowSample
from densepack.artifacts.layout import Layout
from densepack.job.resolved import Job
from densepack.series import lines
from densepack.tasks.base import Columns, Outputs, Task

MOST_LINES = 1_000_000
_MOST_NUMBERS = 1 << 23


def most_rows(task: Task) -> int:
    """Returns how many eval rows the file holds at most. Past that, it holds a random sample."""
    return max(1, min(MOST_LINES // task.lines_per_row, _MOST_NUMBERS // int(np.prod(task.shape))))


def sample(
    rows: Rows, sliced: Columns, task: Task, outputs: Outputs, guesses: dict[str, Outputs]
) -> RowSample:
    """Keeps of one batch what the file needs. Each name starts with the kind of its column."""
    truth = task.truth(rows)
    columns = {f"row {n}": cells for n, cells in rows.columns.items() if cells.ndim == 1}
    columns |= {f"slice {name}": cells for name, cells in sliced.items()}
    columns |= {f"output {name}": cells for name, cells in outputs.items()}
    for name, guess in guesses.items():
        columns[f"guess {name}"] = (
            task.errors(truth, guess).reshape(len(rows), -1).astype(np.float32)
        )
    kept = Rows(rows.values[:, :0], columns | {"truth": truth})
    return RowSample.of(kept, most_rows(task), seed=rows.values)


def merged(samples: Iterable[RowSample]) -> RowSample:
    """Returns one sample of all the batches."""
    return functools.reduce(operator.add, samples)


def write(
    found: RowSample, config: dict[str, Any], model: str, range_rows: list[int], folder: str
) -> None:
    """Writes the lines in the order of the data."""
    job, rows = Job.resolved(config), found.rows
    assert rows is not None
    task, data = job.task(Layout.read(model)), job.data
    order = (examples.TIME, *data.ids[::-1]) if data.series else (examples.ROW,)
    keys = [
        np.unique(rows.columns[key], return_inverse=True)[1]
        for name in order
        if (key := f"row {name}") in rows.columns
    ]
    rows = rows[np.lexsort(keys)] if keys else rows

    def of_kind(kind: str) -> Columns:
        return {n.partition(" ")[2]: c for n, c in rows.columns.items() if n.startswith(f"{kind} ")}

    own, outputs, truth = of_kind("row"), of_kind("output"), rows.columns["truth"]
    leading = lines.leading_columns(Rows(rows.values, own), data)
    context = {name: own[name] for name in data.features_of("category")} | of_kind("slice")
    if (ids := own.get(examples.ROW)) is not None:
        starts = np.cumsum([1, *range_rows])[ids >> examples.ROW_BITS]
        context.setdefault("row", starts + ids % (1 << examples.ROW_BITS))
    leading |= {n: c.repeat(task.lines_per_row) for n, c in context.items() if n not in leading}
    naive = min(of_kind("guess").values(), key=np.nansum)
    results = task.actual_columns(truth, outputs) | task.columns(outputs)
    results |= {"error": task.errors(truth, outputs), "naive_error": naive.ravel()}
    scores.write_predictions(pa.table(lines.joined(leading, results)), folder)
