"""The forecasts of `accuracy.py`. Each starts from a raw file, and is scored by a backtest."""

import time

import numpy as np
import pandas
from forecast_table import initial
from public_data import ALIKE_SENSORS, BIKES, DATA, DAY_AHEAD, ETTH1, LOS_ANGELES, NORD_POOL

import densepack
import densepack_pipelines

INTERVAL = [0.1, 0.9]


def backtest(root, data, start, **model):
    """Trains, and returns the forecasts from `start` on, and the seconds that the run took."""
    began = time.perf_counter()
    result = densepack_pipelines.run({"root": root, "data": data, "model": model})
    seconds = time.perf_counter() - began
    assert result.pushed, result.reason
    return densepack.load(root).predict(data["path"], start=start), seconds


def los_angeles(folder):
    """The first 1,612 steps train. The 78,867 test windows lie wholly in the last 404."""
    data = LOS_ANGELES
    lines, seconds = backtest(folder, data, "2012-03-06 15:20", loss="mae", quantiles=INTERVAL)
    mae = (lines.prediction - lines.actual).abs().mean()
    covered = lines.actual.between(lines.q10, lines.q90).mean()
    speeds = pandas.read_csv(data["path"]).to_numpy()
    last = np.mean([np.abs(speeds[t + 1 : t + 13] - speeds[t]) for t in range(1623, 2004)])
    print(
        f"Los Angeles, {len(lines) // 12:,} windows: MAE {mae:.3f} (the last reading: {last:.3f}); "
        f"the interval from 10% to 90% covers {covered:.1%}; the run took {seconds:.0f} s",
        flush=True,
    )


def etth1(folder):
    """Rows 0 to 8,639 train, and rows 11,520 to 14,399 are the test targets, in z-scores."""
    table = pandas.read_csv(ETTH1["path"], index_col="date", parse_dates=True)
    spread = table[:8640].std(ddof=0)
    for loss in "mse", "mae":
        config = {
            "root": folder / loss,
            "data": ETTH1,
            "model": {"loss": loss, "quantiles": INTERVAL},
        }
        assert densepack_pipelines.run(config).pushed
        lines = densepack.load(folder / loss).predict(table[:14400], start=table.index[11520])
        errors = (lines.prediction - lines.actual) / lines.series.map(spread)
        found = f"MSE {(errors**2).mean():.4f}, MAE {errors.abs().mean():.4f}"
        covered = lines.actual.between(lines.q10, lines.q90).mean()
        found += f" (DLinear: MSE 0.375); coverage {covered:.1%}"
        print(f"ETTh1, {len(lines) // 96:,} windows, loss {loss}: {found}", flush=True)


def random_walks(folder):
    for count, length in (1, 2000), (5, 2000), (100, 600):
        steps = np.random.default_rng(count).normal(size=(length, count))
        times = pandas.date_range("2024-01-01", periods=length, freq="5min", name="time")
        data = {"series": {"time": "time", "each": "all"}, "window": {"history": 48, "horizon": 12}}
        config = {"root": folder / str(count), "data": data, "model": {"quantiles": INTERVAL}}
        result = densepack_pipelines.run(config, pandas.DataFrame(steps.cumsum(axis=0), times))
        ratio, covered = 1 - result.metrics["skill"], result.metrics["coverage"]
        found = f"{ratio:.4f} times the best naive baseline's error; coverage {covered:.1%}"
        walks = steps.cumsum(axis=0)[2 * length // 3 - 1 :]
        exact = [np.abs(walks[n:] - walks[:-n]) < 1.2816 * np.sqrt(n) for n in range(1, 13)]
        found += f" (the true quantiles: {np.mean([part.mean() for part in exact]):.1%})"
        print(f"{count} random walks: {found}", flush=True)


def game_days(folder):
    """Was there a game? The readings are one a line, and another file lists the games."""
    games = {"path": DATA / "dodgers/Dodgers.events", "time": 0, "default": "none"}
    data = {
        "path": DATA / "dodgers/Dodgers.data",
        "missing": [-1],
        "series": {"time": 0, "values": 1},
        "window": "day",
        "label": "game",
        "labels": games | {"encoding": "latin-1", "date_format": "%m/%d/%y"},
    }
    result = densepack_pipelines.run({"root": folder, "data": data})
    print(f"Dodgers game days: accuracy {result.metrics['accuracy']:.3f}", flush=True)


def _day_ahead(folder, data):
    """Returns the forecasts of each next day, from 168 hours up to 23:00."""
    lines, seconds = backtest(folder, data, data["split"]["at"], loss="mae")
    lines = lines[lines.origin.str.endswith("23:00:00")]
    return lines.assign(error=(lines.prediction - lines.actual).abs()), seconds


def nord_pool(folder):
    lines, seconds = _day_ahead(folder, NORD_POOL)
    peers = "an untuned LightGBM: 1.700; the published DNN ensemble: 1.683"
    print(
        f"Nord Pool: MAE {lines.error.mean():.3f} ({peers}); the run took {seconds:.0f} s",
        flush=True,
    )


def bikes(folder):
    lines, _ = _day_ahead(folder, BIKES)
    print(f"Bike rentals: MAE {lines.error.mean():.1f} (an untuned LightGBM: 41.2)", flush=True)


def game_ends(folder):
    """Hourly counts a day ahead, in the hours that hold the end of a game."""
    path = DATA / "dodgers/Dodgers.events"
    games = {
        "path": path,
        "start": [0, 1],
        "end": [0, 2],
        "encoding": "latin-1",
        "date_format": "%m/%d/%y",
    }
    listed = pandas.read_csv(path, header=None, encoding="latin-1")
    hours = pandas.to_datetime(listed[0] + " " + listed[2]).dt.strftime("%Y-%m-%dT%H:00:00")
    errors = []
    for name, more in ("without", {}), ("with", {"events": games}):
        series = {"time": 0, "values": 1, "every": "1h", "aggregate": "sum"} | more
        data = {"path": DATA / "dodgers/Dodgers.data", "missing": [-1], "series": series}
        data |= {"window": DAY_AHEAD, "split": {"at": "2005-08-01"}}
        lines, _ = _day_ahead(folder / name, data)
        errors.append(f"{lines.error[lines.time.isin(hours)].mean():.1f} {name} events")
    print(f"The Dodgers' hours at a game's end: MAE {' and '.join(errors)}", flush=True)


def detection(folder):
    """Five-minute counts, learned before 1 August 2005 and with no word of the games."""
    data = {"path": DATA / "dodgers/Dodgers.data", "missing": [-1], "split": {"at": "2005-08-01"}}
    data |= {"series": {"time": 0, "values": 1}, "window": {"history": 288, "horizon": 12}}
    for quantiles in [], INTERVAL:
        root = folder / str(len(quantiles))
        config = {"root": root, "data": data, "model": {"quantiles": quantiles}}
        assert densepack_pipelines.run(config).pushed
        found = densepack.load(root).detect(data["path"], start="2005-08-01")
        counts = "{} of {} games' ends, and {} others".format(*games_found(found, "2005-08-01"))
        peer = "a median for each time of day: 27, and 15 others"
        print(f"detect, with the quantiles {quantiles}: {counts} ({peer})", flush=True)


def games_found(episodes, since, until="2006"):
    """A game's end is found by a `high` episode from 30 minutes before it to 90 minutes after.

    Returns how many are, how many have readings, and the episodes over two hours from any game.
    """
    games = pandas.read_csv(DATA / "dodgers/Dodgers.events", header=None, encoding="latin-1")
    begins, ends = (pandas.to_datetime(games[0] + " " + games[n]) for n in (1, 2))
    counts = pandas.read_csv(
        DATA / "dodgers/Dodgers.data", header=None, index_col=0, parse_dates=True
    )
    high, hour = episodes[episodes.kind == "high"], pandas.Timedelta("1h")
    first, last = pandas.to_datetime(high.start), pandas.to_datetime(high.end)
    spans = [(end - hour / 2, end + 1.5 * hour) for end in ends[ends.between(since, until)]]
    spans = [(a, b) for a, b in spans if (counts[1][a:b] >= 0).mean() > 0.5]
    near = [
        (first <= b + 2 * hour) & (last >= a - 2 * hour) for a, b in zip(begins, ends, strict=True)
    ]
    found = sum(((first <= b) & (last >= a)).any() for a, b in spans)
    return found, len(spans), int((~np.any(near, axis=0)).sum())


def madrid(folder):
    """The last 112 days are forecast with and without holidays, and without a refit."""
    days = pandas.read_csv(DATA / "madrid/public-transport-madrid.csv")
    days[:-112].to_csv(path := folder / "madrid.csv", index=False)
    config = initial(folder, path)
    for holidays, refit in (None, True), ("ES-MD", True), ("ES-MD", False):
        changes = {"root": folder / f"{holidays}-{refit}", "model": {"refit": refit}}
        changes["data"] = {"series": {"holidays": holidays} if holidays else {}}
        result = densepack_pipelines.run(densepack_pipelines.load_config(config, changes))
        lines = densepack.load(result.root).predict(days, start=days["date"].iloc[-112])
        mae = (lines.prediction - lines.actual).abs().mean()
        covered = lines.actual.between(lines.q10, lines.q90).mean()
        title = f"Madrid, holidays {holidays}, refit {refit}"
        print(f"{title}: MAE {mae:,.0f}; coverage {covered:.1%}", flush=True)


def new_sensors(folder):
    """A model of six days of twelve sensors that move alike forecasts the others' last day."""
    speeds = pandas.read_csv(LOS_ANGELES["path"])
    speeds.index = pandas.date_range("2012-03-01", periods=len(speeds), freq="5min", name="time")
    data = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 12}}
    config = {"root": folder, "data": data, "model": {"quantiles": INTERVAL}}
    assert densepack_pipelines.run(config, speeds[list(ALIKE_SENSORS)][: 6 * 288]).pushed
    model, others = densepack.load(folder), speeds.drop(columns=list(ALIKE_SENSORS))
    others = others[sorted(others)]
    for length in 1, 3, 6, 24:
        found = []
        for end in range(6 * 288, 7 * 288 - 11):
            lines = model.predict(others[end - length : end])
            actual = others[end : end + 12].to_numpy().T.ravel()
            last = others.iloc[end - 1].to_numpy().repeat(12)
            covered = (lines.q10 <= actual) & (actual <= lines.q90)
            found.append(np.mean([abs(lines.prediction - actual), abs(last - actual), covered], 1))
        text = "MAE {:.2f} (the last reading: {:.2f}); coverage {:.1%}"
        print(f"New sensors with {length} readings: {text.format(*np.mean(found, 0))}", flush=True)


def totals(folder):
    """Tourism's last eight quarters, for 304 series and their 121 totals."""
    lines = pandas.read_csv(DATA / "tourism/australia_tourism.csv")
    earlier = lines[lines.date_time < "2016"]
    earlier.to_csv(path := folder / "trips.csv", index=False)
    keys = ["Region", "Purpose", "State"]
    levels = [[], ["State"], ["Purpose"], ["Region"], ["State", "Purpose"]]
    series = {"key": keys[:2], "static": "State", "totals": levels}
    config = initial(folder, path, "--horizon=8")
    changes = {"root": folder, "data": {"series": series}}
    result = densepack_pipelines.run(densepack_pipelines.load_config(config, changes))
    assert result.pushed, result.reason
    found = densepack.load(folder).predict(earlier)

    def with_totals(table, time, value):
        parts = (
            table.assign(**{n: "(all)" for n in keys if n not in by}) for by in [*levels, keys]
        )
        return pandas.concat(parts).groupby([*keys, time])[value].sum().unstack()

    actual = with_totals(lines, "date_time", "Trips")
    forecasts = found.pivot(index=keys, columns="time", values="prediction").loc[actual.index]
    parts = found[(found[keys] != "(all)").all(axis=1)]
    excess = (with_totals(parts, "time", "prediction") / forecasts - 1).abs().max().max()
    errors = forecasts - actual.to_numpy()[:, -8:]
    mase = errors.abs().mean(axis=1) / actual.iloc[:, :-8].diff(4, axis=1).abs().mean(axis=1)
    nation = np.sqrt((errors.loc[("(all)",) * 3] ** 2).mean())
    print(
        f"Tourism, {len(mase)} series: mean MASE {mase.mean():.3f}; the nation's RMSE "
        f"{nation:,.0f}; totals differ from their parts' sums by at most {excess:.0e}"
    )
