"""`report.html`: one page that needs nothing but itself."""

import base64
import io
from dataclasses import dataclass

import jinja2
import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

from densepack import examples
from densepack.layout import Layout, moments_of
from densepack.modeling.curves import Curves
from densepack.packing import arithmetic
from densepack.packing.scaling import fitted_scaling
from densepack.reporting import plots
from densepack.reporting.summary import Summary

_ROWS_SHOWN = 30
_MOST_CLASSES_IN_A_TABLE = 20


@dataclass
class Material:
    """What the pictures are drawn from. A run that ended early lacks the later parts."""

    layout: Layout
    rows: pa.Table  # a sample of the training rows
    class_column: str | None
    shift: list[float | None]  # of each column, since the served model
    curves: Curves | None = None
    table: np.ndarray | None = None  # see `metrics.finish`
    table_rows: tuple[str, ...] = ()  # the true classes


def render(name: str, summary: Summary, material: Material) -> str:
    """Returns the page. The template escapes all text, and pictures cannot run a script."""
    table, classes = material.table, material.table_rows
    as_text = table is not None and 0 < len(classes) <= _MOST_CLASSES_IN_A_TABLE
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        figures = _figures(material)
        if table is not None and not as_text:
            figures["Errors on the eval rows"] = plots.errors(table, material.layout)
        pictures = {title: _data_url(figure) for title, figure in figures.items()}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("report.html.j2").render(
        name=name,
        summary=summary,
        layout=material.layout,
        pictures=pictures,
        classes=classes,
        confusion=table.astype(int).tolist() if table is not None and as_text else None,
    )


def _figures(material: Material) -> dict[str, Figure]:
    layout, spec = material.layout, material.layout.pack
    values = examples.matrix(material.rows, spec.names)
    classes = (
        examples.classes(material.rows, material.class_column) if material.class_column else None
    )
    moments = moments_of(layout.columns)
    raw = values[:: max(1, len(values) // _ROWS_SHOWN)][:_ROWS_SHOWN]
    packed = arithmetic.apply(raw, fitted_scaling(layout), spec)[spec.key].numpy()
    packed = packed.reshape(len(raw), spec.length, spec.depth).swapaxes(1, 2).reshape(raw.shape)
    gap_rate = 100 - 100 * moments.count / moments.rows
    figures = {
        f"The mean row and its spread, in {len(values):,} training rows": plots.mean_rows(
            values, classes, layout
        ),
        "Gaps by position": plots.by_position(gap_rate, spec.names, "% of training rows"),
        "Some rows, before and after packing": plots.before_and_after(raw, packed, spec),
    }
    if material.shift:
        figures["Drift by position: the mean, against the served model's data"] = plots.by_position(
            np.array(material.shift, float), spec.names, "standard deviations"
        )
    if material.curves:
        figures["Learning curves"] = plots.learning(material.curves)
    return figures


def _data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
