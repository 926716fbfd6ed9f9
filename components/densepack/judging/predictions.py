"""`eval_predictions.parquet`: the ids, the truth and the prediction of the eval rows."""

import functools
import operator
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from densepack import framings, tasks
from densepack.artifacts import examples, scores
from densepack.artifacts.examples import Rows, RowSample
from densepack.artifacts.layout import Layout
from densepack.framings.base import indexed
from densepack.job.resolved import Job
from densepack.tasks.base import Columns, Outputs, Task

MOST_LINES = 1_000_000
_MOST_NUMBERS = 1 << 23


def most_rows(task: Task) -> int:
    """Returns how many eval rows the file holds at most. Past that, it holds a random sample."""
    return max(1, min(MOST_LINES // task.lines_per_row, _MOST_NUMBERS // int(np.prod(task.shape))))


def sample(
    rows: Rows, sliced: Columns, task: Task, outputs: Outputs, naive: dict[str, Outputs]
) -> RowSample:
    """Keeps of one batch what the file needs. Each column is known by its kind and its name."""
    truth = task.truth(rows)
    kinds = {
        "row": {name: cells for name, cells in rows.columns.items() if cells.ndim == 1},
        "slice": sliced,
        "output": outputs,
        "naive": {
            n: np.float32(task.errors(truth, o)).reshape(len(rows), -1) for n, o in naive.items()
        },
    }
    columns = {
        (kind, name): cells for kind, named in kinds.items() for name, cells in named.items()
    }
    kept = Rows(rows.values[:, :0], columns | {("truth", ""): truth})
    return RowSample.of(kept, most_rows(task), seed=rows.values)


def merged(samples: Iterable[RowSample]) -> RowSample:
    """Returns one sample of all the batches."""
    return functools.reduce(operator.add, samples)


def write(found: RowSample, job: Job, model: str, range_rows: list[int], folder: str) -> None:
    """Writes the lines in the order of the data."""
    assert found.rows is not None
    rows, task, data, framing = found.rows, tasks.of(Layout.read(model)), job.data, framings.of(job)
    order = (rows.columns.get(("row", name)) for name in reversed(framing.order))
    keys = [np.unique(cells, return_inverse=True)[1] for cells in order if cells is not None]
    rows = rows[np.lexsort(keys)] if keys else rows

    def of_kind(kind: str) -> Columns:
        return {key[1]: cells for key, cells in rows.columns.items() if key[0] == kind}

    own, outputs, truth = of_kind("row"), of_kind("output"), rows.columns["truth", ""]
    leading = framing.index(Rows(rows.values, own))
    context = {name: own[name] for name in data.features_of("category")} | of_kind("slice")
    if (ids := own.get(examples.ROW)) is not None:
        starts = np.cumsum([1, *range_rows])[ids >> examples.ROW_BITS]
        context.setdefault("row", starts + ids % (1 << examples.ROW_BITS))
    leading |= {n: c.repeat(task.lines_per_row) for n, c in context.items() if n not in leading}
    naive = min(of_kind("naive").values(), key=np.nansum)
    results = task.actual_columns(truth, outputs) | task.columns(outputs)
    results |= {"error": task.errors(truth, outputs), "naive_error": naive.ravel()}
    scores.write_predictions(pa.table(indexed(leading, results)), folder)
