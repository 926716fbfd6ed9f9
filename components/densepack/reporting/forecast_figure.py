"""`densepack plot`: some series' history, their forecasts, and any readings that came later."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from densepack.artifacts.workspace import Workspace
from densepack.core import series_names
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.core.series_names import ALL, Key
from densepack.framings.forecast import ForecastFraming
from densepack.reporting import plots
from densepack.series.panel import Panel
from densepack.series.scope import ForecastTimes
from densepack.serving import sources
from densepack.serving.prediction import Prediction
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.settings.series import Series
from densepack.tasks.forecast import Forecast
from densepack.tasks.forecast_picture import ForecastPicture, as_plotted

_USUAL_SERIES = 6
_MOST_PANELS = 60
_HORIZONS_OF_HISTORY = 6
_LEAST_HISTORY = 48

Asked = str | Sequence[str]  # A series' name, or its cells.


def draw(
    model: PushedModel, query: Query, asked: Sequence[Asked], scratch: str | None
) -> tuple[Figure, list[str]]:
    """Returns a panel for each value of each series, and warnings."""
    spec = model.window
    task = model.task
    if not (spec and model.data and model.data.series and isinstance(task, Forecast)):
        raise InputError("plot is for a forecast, and this model does not make one")
    prediction = Prediction(model, query, scratch)
    lines = pd.concat(map(pd.DataFrame, prediction.columns()), ignore_index=True)
    firsts = lines.iloc[:: spec.horizon]
    keys = [tuple(cells) for cells in firsts[ForecastFraming(spec).key_columns()].to_numpy()]
    warnings = list(prediction.warnings)
    chosen = _find(asked, keys, model.data.series)
    if not asked:  # The broadest totals come first.
        chosen = sorted(range(len(keys)), key=lambda n: -keys[n].count(ALL))[:_USUAL_SERIES]
        if len(chosen) < len(keys):
            warnings.append(
                f"{len(chosen)} of {len(keys):,} series are drawn; choose with --series"
            )
    if len(chosen) * len(spec.targets) > _MOST_PANELS:
        raise InputError(f"a picture holds at most {_MOST_PANELS} panels; choose fewer series")

    has_dates = spec.frequency.has_dates
    times = as_plotted(lines["time"].to_numpy(), has_dates).reshape(len(keys), -1)
    since = firsts["time"].iloc[chosen[int(times[chosen, 0].argmin())]]
    everything = replace(query, at=None)
    loaded = sources.of_series(everything, model, Workspace(scratch), ForecastTimes(since))
    outputs = task.outputs_in(lines)
    quantiles = outputs.get("quantiles", np.empty((*outputs["prediction"].shape, 0)))
    pictures = []
    for n in chosen:
        start = loaded.files.period_from(firsts["time"].iloc[n], "the forecast's time")
        read_at, readings = _readings(loaded.panel, keys[n], start)
        for place, value in enumerate(spec.targets):
            picture = ForecastPicture(
                value=value,
                times=times[[n]],
                forecasts=outputs["prediction"][[n], :, place],
                quantiles=quantiles[[n], :, place],
                shares=task.label.quantiles,
                read_at=read_at,
                readings=readings[:, spec.values.index(value)],
            )
            pictures.append((series_names.joined(keys[n]), picture))
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        return plots.stacked(pictures), warnings


def _find(asked: Sequence[Asked], keys: list[Key], series: Series) -> list[int]:
    """A series may be named without its static columns, and a total without its `(all)`."""
    names = defaultdict(set)
    for place, key in enumerate(keys if asked else ()):
        kept = [cell for cell in key if cell != ALL] or [ALL]
        for cells in series.without_static(key), kept:
            names[series_names.identity(cells)].add(place)
    names.update((series_names.identity(key), {place}) for place, key in enumerate(keys))
    found = list[int]()
    for name in asked:
        readings = [[name], name.split("/"), name.split(",")] if isinstance(name, str) else [name]
        spellings = (series_names.identity([*map(str, cells)]) for cells in readings)
        places = next((names[spelling] for spelling in spellings if spelling in names), set())
        if len(places) != 1:
            fault = "several forecast series match" if places else "no forecast series matches"
            listed = [series_names.joined(keys[n]) for n in sorted(places) or range(len(keys))]
            raise InputError(f"{fault} {name!r}; choose among {describe(listed)}")
        found += places
    return found


def _readings(panel: Panel, key: Key, start: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the times and the `[periods, values]` readings round a horizon's first period."""
    spec = panel.spec
    number = panel.catalog.numbers[series_names.identity(key)]
    history = min(spec.history, max(_LEAST_HISTORY, _HORIZONS_OF_HISTORY * spec.horizon))
    periods = range(max(start - history, panel.catalog[number].first), start + spec.horizon)
    own = range(number, number + 1)
    parts = (part for part in panel.parts((0, 0)) if number in part.series)
    pieces = (part.load().of_series(own) for part in parts)
    tables = (piece.table(own, periods, piece.values)[0] for piece in pieces)
    gaps = np.full((len(periods), len(spec.values)), np.nan)
    readings = np.fmax.reduce([gaps, *tables])
    return panel.axis.as_plotted(np.array(periods)), readings
