"""Forecasts every set by `init` and a horizon alone, beside statsforecast's classical models."""

import subprocess
import time

import numpy as np
import pandas
from forecast_sets import KEPT_ASIDE, USED
from measuring import DENSEPACK, hide_dask

import densepack
import densepack_pipelines
from densepack.artifacts import versions
from densepack.artifacts.pretrained import PretrainedRecord

_MOST_READINGS = 1000  # A peer is fitted to these at each origin.


def initial(folder, path, *flags):
    """Returns the path of the config that `init` writes."""
    config = folder / "config.yaml"
    subprocess.run(
        [*DENSEPACK, "init", path, "-o", config, *flags], check=True, capture_output=True
    )
    return config


def own_forecasts(folder, task, **model):
    """The model is trained once."""
    folder.mkdir()
    task.lines[task.lines.time < task.start].to_csv(path := folder / "lines.csv", index=False)
    config = initial(folder, path, f"--horizon={task.horizon}")
    changes = {"root": folder, "model": model}
    result = densepack_pipelines.run(densepack_pipelines.load_config(config, changes))
    assert result.pushed, result.reason
    model = densepack.load(folder)
    before = (task.lines[task.lines.time < first] for first in task.firsts)
    lines = pandas.concat(map(model.predict, before))
    return lines.assign(
        name=lines.get("name", task.lines.name.iloc[0]), time=pandas.to_datetime(lines.time)
    )


def peers_forecasts(task):
    """Returns each peer's lines. They are fitted anew at each origin, with any gaps filled."""
    hide_dask()
    from statsforecast.models import AutoETS, AutoTheta, SeasonalNaive

    found = {kind: [] for kind in (SeasonalNaive, AutoETS, AutoTheta)}
    for name, own in task.lines.groupby("name"):
        values = own.set_index("time").value.asfreq(task.step)
        for first in task.firsts:
            history = values[values.index < first].interpolate().to_numpy(float)[-_MOST_READINGS:]
            times = task.horizon_from(first)
            for kind, parts in found.items():
                forecast = kind(season_length=task.season).forecast(history, task.horizon)["mean"]
                parts.append(
                    pandas.DataFrame({"name": name, "time": times, "prediction": forecast})
                )
    return {kind.__name__: pandas.concat(parts) for kind, parts in found.items()}


def scores(task, forecasts):
    """MASE divides by each series' mean absolute change over a season of its training period.

    Every reading in each horizon must have a forecast.
    """
    lines = forecasts.merge(task.lines, on=["name", "time"])
    horizons = (task.horizon_from(first) for first in task.firsts)
    assert lines.prediction.count() == sum(task.lines.time.isin(times).sum() for times in horizons)
    errors = (lines.prediction - lines.value).abs()
    training = task.lines[task.lines.time < task.start].pivot(index="time", columns="name")
    changes = training.value.asfreq(task.step).diff(task.season).abs().mean()
    found = {"MASE": (errors.groupby(lines.name).mean() / changes).mean(), "MAE": errors.mean()}
    if "q10" in lines:
        found["coverage"] = lines.value.between(lines.q10, lines.q90).mean()
    return found


def table(folder):
    _print_table(folder, ((name, make()) for name, make in (USED | KEPT_ASIDE).items()))


def table_in_training(folder):
    """Designs are compared on this: the sets that are not kept aside, less their test periods."""
    _print_table(folder, ((name, make().earlier()) for name, make in USED.items()))


def pretrained(folder, names=("M3 monthly", "Madrid", "M1 quarterly", "Tourism")):
    """Some of the sets, with Chronos-2 as one more candidate."""
    print("| Set | MASE | MAE | Coverage | Its share | Seconds to train and forecast |")
    for name in names:
        task = (USED | KEPT_ASIDE)[name]()
        began = time.perf_counter()
        own = scores(task, own_forecasts(folder / name, task, pretrained="amazon/chronos-2"))
        seconds = time.perf_counter() - began
        record = PretrainedRecord.find(versions.resolve(str(folder / name)).folder)
        figures = f"{own['MASE']:.3f} | {own['MAE']:,.1f} | {own['coverage']:.0%}"
        print(
            f"| {name} | {figures} | {record.share if record else 0:.0%} | {seconds:.0f} |",
            flush=True,
        )


def _print_table(folder, tasks):
    print("| Set | densepack | Seasonal naive | AutoETS | AutoTheta | Ratio | Coverage | Seconds |")
    ratios = []
    for name, task in tasks:
        began = time.perf_counter()
        own = scores(task, own_forecasts(folder / name, task))
        seconds = time.perf_counter() - began
        peers = [scores(task, lines)["MASE"] for lines in peers_forecasts(task).values()]
        ratios.append(own["MASE"] / min(peers[1:]))
        figures = " | ".join(f"{figure:.3f}" for figure in (own["MASE"], *peers, ratios[-1]))
        title = f"{name} (kept aside)" if name in KEPT_ASIDE else name
        print(f"| {title} | {figures} | {own['coverage']:.0%} | {seconds:.0f} |", flush=True)
    print(f"The ratios' geometric mean: {np.exp(np.log(ratios).mean()):.3f}")
