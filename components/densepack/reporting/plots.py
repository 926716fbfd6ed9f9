"""The report's pictures. With hundreds of columns, they are curves and heat maps over position."""

import io
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator
from matplotlib.figure import Figure

from densepack.artifacts.curves import Curves
from densepack.artifacts.health import Health
from densepack.core.moments import Moments
from densepack.core.spelling import printable
from densepack.settings.packing import PackSpec

STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    # Each tick names its own day. One date in a corner would be wrong for all but the last.
    **dict.fromkeys(("date.autoformatter.hour", "date.autoformatter.minute"), "%H:%M\n%Y-%m-%d"),
    "date.autoformatter.second": "%H:%M:%S\n%Y-%m-%d",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "text.parse_math": False,  # A $ in a name is a dollar sign.
}
_MOST_POINTS = 600
_MOST_CLASSES = 8


def _canvas(height: float, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((9.6, height))
    figure.subplots_adjust(0.08, 0.5 / height, 0.85, 1 - 0.3 / height, hspace=0.45)
    return figure, list(figure.subplots(rows, squeeze=False)[:, 0])


def _short(name: str) -> str:
    return printable(name, 18)


def name_positions(axes: Axes, names: Sequence[str]) -> None:
    """Names a few of the places 0, 1, 2 and so on along the horizontal axis."""
    ticks = range(0, len(names), -(-len(names) // 8))
    axes.set_xticks(ticks, [_short(names[tick]) for tick in ticks])
    axes.set_xlim(-0.5, len(names) - 0.5)


def _legend(axes: Axes, names: Sequence[str]) -> None:
    short = [printable(name, 12) for name in names]
    axes.legend(axes.lines[: len(names)], short, loc="upper left", bbox_to_anchor=(1, 1))


def mean_rows(
    values: np.ndarray, classes: np.ndarray | None, spec: PackSpec, positions: Sequence[str]
) -> Figure:
    """The mean row and one standard deviation round it: for each channel, and each common class."""
    groups = {"all rows": values}
    if classes is not None:
        names, counts = np.unique(classes, return_counts=True)
        common = sorted(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
        groups = {name: values[classes == name] for name in names[common]}
    channels = list(spec.channels or ["value"])[:4]
    figure, panels = _canvas(1 + 2 * len(channels), len(channels))
    x = np.arange(0, spec.length, -(-spec.length // _MOST_POINTS))
    for channel, axes in enumerate(panels):
        for rows in groups.values():
            moments = Moments.of(rows[:, channel * spec.length + x])
            mean = np.where(moments.count > 0, moments.mean, np.nan)
            color = axes.plot(x, mean)[0].get_color()
            axes.fill_between(
                x, mean - moments.std, mean + moments.std, color=color, alpha=0.15, lw=0
            )
        axes.set_ylabel(_short(channels[channel]))
        name_positions(axes, positions[channel * spec.length :][: spec.length])
    _legend(panels[0], list(groups))
    return figure


def by_position(values: np.ndarray, names: Sequence[str], y_label: str) -> Figure:
    """One number for each column."""
    figure, (axes,) = _canvas(1.9)
    axes.stairs(np.nan_to_num(values), np.arange(len(names) + 1) - 0.5, fill=True, rasterized=True)
    axes.set_ylabel(y_label)
    name_positions(axes, names)
    return figure


def before_and_after(raw: np.ndarray, packed: np.ndarray, positions: Sequence[str]) -> Figure:
    """Some rows as read, with the gaps in red, and as the model sees them."""
    figure, panels = _canvas(3.8, 2)
    for axes, title, rows in zip(
        panels, ("as read (gaps in red)", "packed"), (raw, packed), strict=True
    ):
        finite = rows[np.isfinite(rows)].astype(np.float64)
        low, high = np.quantile(finite, [0.01, 0.99]) if finite.size else (0, 1)
        colors = colormaps["viridis"].with_extremes(bad="red")
        image = axes.imshow(
            rows, colors, aspect="auto", interpolation="nearest", vmin=low, vmax=high
        )
        figure.colorbar(image, axes.inset_axes((1.02, 0, 0.015, 1)))
        axes.set(title=title, yticks=[], ylabel="rows")
        name_positions(axes, positions)
    return figure


def over_time(health: Health, times: Callable[[np.ndarray], np.ndarray]) -> Figure:
    """Some series, with their gaps and episodes. `times` turns periods into places on the axis."""
    figure, panels = _canvas(0.9 + 1.1 * len(health.traces), len(health.traces))
    edges = times(np.array([*range(health.first, health.last + 1, health.bin), health.last + 1]))
    for axes, trace in zip(panels, health.traces, strict=True):
        axes.plot(edges[:-1], np.array(trace.means, float), marker=".", markersize=1.5, lw=0.9)
        gaps, strip = 0.2 * np.array([*trace.gaps, 0]), axes.get_xaxis_transform()
        axes.fill_between(edges, gaps, step="post", color="red", lw=0, transform=strip)
        episodes = [episode for episode in health.episodes if episode.series == trace.series]
        for episode in episodes:
            span = times(np.array([episode.first, episode.last + 1]))
            axes.axvspan(*span, color="orange", alpha=0.3, lw=0)
        words = [_short(trace.series), *sorted({episode.kind for episode in episodes})]
        axes.text(1.01, 0.5, "\n".join(words), transform=axes.transAxes, va="center")
        axes.set_xlim(edges[0], edges[-1])
        axes.tick_params(labelbottom=axes is panels[-1])
        _thin_dates(axes)
    return figure


def learning(curves: Curves) -> Figure:
    """The training's errors."""
    figure, (axes,) = _canvas(2.4)
    for name, line in curves.lines.items():
        axes.plot(np.log10(curves.x) if curves.log_x else curves.x, line, marker=".", label=name)
    axes.set(xlabel=f"log10 of the {curves.x_label}" if curves.log_x else curves.x_label)
    axes.set(ylabel=curves.y_label)
    _legend_above(axes)
    return figure


def bars(values: dict[str, float], y_label: str) -> Figure:
    """One bar for each block of the row, named by where it starts."""
    figure, (axes,) = _canvas(2.2)
    axes.bar(range(len(values)), list(values.values()))
    axes.set_ylabel(y_label)
    name_positions(axes, [name.partition(" to ")[0] for name in values])
    return figure


def drawn_by(draw: Callable[[Axes], object]) -> Figure:
    """A plot that a task draws."""
    figure = Figure((9.6, 3), layout="constrained")
    draw(axes := figure.subplots())
    _finish(axes)
    return figure


def one_of_many(draw: Callable[[Axes], object]) -> Figure:
    """Like `drawn_by`, with fixed margins. Those are quicker, and hold still between pictures."""
    figure, (axes,) = _canvas(3)
    figure.subplots_adjust(right=0.96)
    draw(axes)
    _finish(axes)
    return figure


def stacked(pictures: Sequence[tuple[str, Callable[[Axes], object]]]) -> Figure:
    """Some plots below one another, each under its title."""
    figure = Figure((9.6, 2.8 * len(pictures)), layout="constrained")
    every = figure.subplots(len(pictures), squeeze=False)[:, 0]
    for axes, (title, draw) in zip(every, pictures, strict=True):
        draw(axes)
        axes.set_title(printable(title, 60), loc="left", parse_math=False)
        _finish(axes)
    return figure


def encoded(figure: Figure, kind: str) -> bytes:
    """Returns a picture as the content of a `png`, `svg` or `pdf` file."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure.savefig(
            buffer, format=kind, dpi=120, metadata={"Date": None} if kind == "svg" else None
        )
    return buffer.getvalue()


def _finish(axes: Axes) -> None:
    _thin_dates(axes)
    if axes.get_legend():
        _legend_above(axes)


def _thin_dates(axes: Axes) -> None:
    """Leaves room for whole dates."""
    if isinstance(locator := axes.xaxis.get_major_locator(), AutoDateLocator):
        locator.minticks = 3
        locator.maxticks = dict.fromkeys(locator.maxticks, 9)


def _legend_above(axes: Axes) -> None:
    """There it covers no line, and long names have the whole width."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
