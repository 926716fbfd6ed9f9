"""Times densepack and its peers as whole processes, on the same data, each with a cold cache."""

import argparse
import json
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import latency
import numpy as np
import pandas
import psutil
import pyarrow as pa
import pyarrow.csv
from measuring import DENSEPACK, RELEASE, measure, released
from peers import BATCH
from public_data import ETTH1, LOS_ANGELES

import densepack
from densepack_pipelines.demo_data import days

PEERS = [sys.executable, str(Path(__file__).with_name("peers.py"))]
MLP = {"architecture": "mlp", "epochs": 1, "batch_size": BATCH}
TIMES = 3  # For the short runs that ratios rest on, where a second of noise would decide them.


def table(folder, rows, columns):
    """Writes a binary label and readings with two decimals and 3% gaps, once for each size."""
    path = folder / f"{rows}x{columns}" / "days.csv"
    if path.exists():
        return path
    path.parent.mkdir()
    with path.open("wb") as file:
        file.write(",".join(map(str, range(columns + 1))).encode() + b"\n")
        for first in range(0, rows, 10_000):
            count = min(10_000, rows - first)
            parts = [days(count, first + part, first) for part in range(columns // 288)]
            values = np.hstack([counts for _, counts in parts])
            values = (values + np.random.default_rng(first).random(values.shape)).round(2)
            cells = [(parts[0][0] == "weekend").astype(int), *values.T]
            arrays = [pa.array(column, from_pandas=True) for column in cells]
            chunk = pa.table(arrays, list(map(str, range(columns + 1))))
            pyarrow.csv.write_csv(chunk, file, pyarrow.csv.WriteOptions(include_header=False))
    return path


def in_tiny_files(path, files):
    """Writes a table's rows again, spread over so many files."""
    (folder := path.parent.with_name("tiny")).mkdir()
    header, *lines = path.read_bytes().splitlines(keepends=True)
    size = len(lines) // files
    for number in range(files):
        (folder / f"{number}.csv").write_bytes(b"".join([header, *lines[number * size :][:size]]))
    return folder


def readings(folder, series, steps):
    """Writes five-minute counts, a reading a line, in order of time."""
    path = folder / f"{series}-series-of-{steps}.csv"
    counts = np.stack([days(steps // 288, seed)[1].ravel() for seed in range(series)], axis=1)
    times = np.datetime64("2015-01-05", "s") + np.arange(steps) * 300
    columns = {"time": times.repeat(series), "sensor": np.tile(np.arange(series), steps)}
    pyarrow.csv.write_csv(
        pa.table(columns | {"cars": pa.array(counts.ravel(), from_pandas=True)}), path
    )
    return path


class Bench:
    """Each method from `tables` on is one part, and yields measures with their targets."""

    def __init__(self, folder):
        self.folder, self.done = folder, {}

    def run(self, title, data, *flags, command="run", times=1, program=DENSEPACK, **model):
        root, config = self.folder / title, self.folder / "config.yaml"
        config.write_text(json.dumps({"root": str(root), "data": data, "model": model}))
        line = [*program, command, config, *flags]
        return measure(title, line, root if command == "run" else None, times)

    def columns(self, rows, width=288):
        return {"path": str(table(self.folder, rows, width)), "label": 0, "columns": f"1..{width}"}

    def ours(self, rows, width=288):
        if (title := f"One epoch of mlp, {rows:,} x {width:,}") not in self.done:
            times = TIMES if rows * width <= 100_000 * 288 else 1
            self.done[title] = self.run(title, self.columns(rows, width), times=times, **MLP)
        return self.done[title]

    def peer(self, name, rows):
        root = self.folder / f"{name}-{rows}"
        command = [*PEERS, name, table(self.folder, rows, 288), root]
        title = f"{name.replace('_', ' ').capitalize()}, {rows:,} x 288"
        return measure(title, command, root, TIMES if name == "in_memory" else 1)

    def tables(self):
        small, large, huge = map(self.ours, (10_000, 100_000, 1_000_000))
        rate = min(self.peer("in_memory", rows).steps["work"] / rows for rows in (10_000, 100_000))
        added = sum(large.steps[s] - small.steps[s] for s in ("ExampleGen", "Transform")) / 90_000
        linear = (huge.seconds - large.seconds) / 10 / (large.seconds - small.seconds)
        yield "An added row in ingest and Transform, over in memory", added / rate, 1.2
        yield "An added row past 100,000, over one before", linear, 1.25
        yield "Peak GB, 1,000,000 rows", huge.gigabytes, 3
        yield "2,880 columns over 288", self.ours(10_000, 2880).seconds / small.seconds, 2

    def commands(self):
        cold, title = self.ours(10_000), "One epoch of mlp, 10,000 x 288"
        root, out = self.folder / title, self.folder / "predictions.csv"
        print("| The same again, unchanged: | | | | |")
        again = self.run(title, self.columns(10_000), **MLP)
        yield "A repeated run over a cold one", again.seconds / cold.seconds, 0.33
        predict = {
            rows: measure(
                f"predict, {rows:,} rows",
                [*DENSEPACK, "predict", root, table(self.folder, rows, 288), "--out", out],
                times=TIMES,
            )
            for rows in (10, 100_000)
        }
        imports = {
            n: measure(f"import {n}", [sys.executable, "-c", f"import {n}"], times=TIMES)
            for n in ("tensorflow", "pandas")
        }
        check = self.run("check, 40 rows", self.columns(40), command="check", times=TIMES)
        yield (
            "predict on ten rows, over import tensorflow",
            predict[10].seconds / imports["tensorflow"].seconds,
            0.5,
        )
        yield (
            "check on a small file, over import pandas",
            check.seconds / imports["pandas"].seconds,
            2,
        )

        tiny = self.columns(10_000) | {
            "path": str(in_tiny_files(table(self.folder, 10_000, 288), 5000))
        }
        spread = self.run(
            "10,000 rows in 5,000 files, until Transform", tiny, "--until=transform", times=TIMES
        )
        yield (
            "Ingest of 5,000 tiny files, over one file",
            spread.steps["ExampleGen"] / cold.steps["ExampleGen"],
            2,
        )
        alone, served = latency.of_one_row(root, 288)
        print(f"| One row: {alone:.2f} ms in the model, {served:.2f} ms through serve | | | | |")
        yield "Milliseconds that serve adds to the model's", served - alone, 3

    def default_model(self):
        for rows in 20_000, 100_000:
            default = self.run(f"Default model, {rows:,} x 288", self.columns(rows))
            mlp = self.run(
                f"mlp until it stops, {rows:,} x 288", self.columns(rows), architecture="mlp"
            )
            yield (
                f"CPU time of the default model over mlp, {rows:,} rows",
                default.cpu_seconds / mlp.cpu_seconds,
                1.5,
            )
            yield f"Peak GB of the default model, {rows:,} rows", default.gigabytes, 2

    def series(self):
        def forecast(series, steps):
            data = {
                "path": str(readings(self.folder, series, steps)),
                "window": {"history": 24, "horizon": 12},
            }
            data["series"] = {"time": "time", "key": "sensor", "values": "cars"}
            return self.run(f"Default forecast, {series} series of {steps:,}", data)

        base = forecast(50, 20_160)
        for title, size in ("the series", (500, 20_160)), ("the length", (50, 201_600)):
            larger = forecast(*size)
            yield f"Time for ten times {title}", larger.seconds / base.seconds, 12
            yield f"Peak memory for ten times {title}", larger.gigabytes / base.gigabytes, 1.15

    def los_angeles(self):
        """Runs the default forecast on those speeds, with a column of times, once."""
        speeds = pandas.read_csv(LOS_ANGELES["path"])
        speeds.index = pandas.date_range(
            "2012-03-01", periods=len(speeds), freq="5min", name="time"
        )
        if (title := "Default forecast, Los Angeles") not in self.done:
            speeds.to_csv(path := self.folder / "speeds.csv")
            data = LOS_ANGELES | {"path": str(path), "series": {"time": "time", "each": "all"}}
            self.done[title] = self.run(title, data)
        return speeds, self.folder / title, self.done[title]

    def forecasters(self):
        ours, out = self.los_angeles()[2], self.folder / "error.txt"
        for name, target in ("boosted_trees", 0.75), ("mlforecast", 1):
            peer = measure(
                name, [sys.executable, Path(__file__).with_name("forecast_peers.py"), name, out]
            )
            print(f"| Its MAE is {out.read_text().strip()} | | | | |")
            yield f"The default forecast's run, over {name}", ours.seconds / peer.seconds, target

    def calls(self):
        speeds, root, _ = self.los_angeles()
        model, day, last = densepack.load(root), speeds[-24:], speeds.index[-1].isoformat()
        inputs = {
            "values": np.float32(day[-12:].T),
            "series": list(day),
            "time": [last] * day.shape[1],
        }
        alone = latency.of_the_model(root, **inputs)
        loaded = latency.median_milliseconds(lambda: model.predict(day), 100)
        one = day.iloc[-12:, :1].reset_index().astype({"time": str})
        row = {"values": inputs["values"][0].tolist(), "series": day.columns[0], "time": last}
        with latency.server(root) as timed:
            cut, raw = (
                timed("predict", {"instances": [row]}),
                timed("forecast", {"readings": one.to_dict("records")}),
            )
        print(f"| 207 series: {alone:.2f} ms in the model, {loaded:.1f} ms through load | | | | |")
        print(f"| One series: {cut:.2f} ms for :predict, {raw:.2f} ms for :forecast | | | | |")
        yield "load(...).predict on 207 series, over the SavedModel", loaded / alone, 6
        yield ":forecast for one series, over :predict", raw / cut, 3

    def daily_files(self):
        speeds, root, _ = self.los_angeles()
        (year := self.folder / "year").mkdir()

        def write(day):
            times = speeds.index[:288] + pandas.Timedelta(days=day)
            speeds[288 * (day % 7) :][:288].set_axis(times).round(2).to_csv(year / f"{day:03}.csv")

        list(map(write, range(365)))
        measure("The first predict on a year of daily files", [*DENSEPACK, "predict", root, year])
        whole, two = (
            measure(f"predict on {title}", [*DENSEPACK, "predict", root, path], times=TIMES)
            for title, path in (("that year again", year), ("the last two", year / "36[34].csv"))
        )
        ratio = whole.seconds / two.seconds
        yield "predict on a year of daily files that it has seen, over the last two", ratio, 1.5
        data = {
            "path": str(year),
            "series": {"time": "time", "each": "all"},
            "window": LOS_ANGELES["window"],
        }
        first = self.run("That year, until Transform", data, "--until=transform")
        write(365)
        again = self.run("That year, until Transform", data, "--until=transform")
        yield (
            "Its ingest with one more file, over the first",
            again.steps["ExampleGen"] / first.steps["ExampleGen"],
            0.25,
        )

    def long_windows(self):
        data = ETTH1 | {"path": str(ETTH1["path"])}
        self.run(title := "ETTh1, until Transform", data, "--until=transform")
        size = sum(path.stat().st_size for path in (self.folder / title).rglob("*"))
        yield "MB in the root of ETTh1 after Transform", size / 1e6, 25

    def many_series(self):
        """The series are short, so the cost of each one shows. On the last day they all shift."""

        def seconds(count, program=DENSEPACK, of=""):
            rng, hours = np.random.default_rng(0), np.arange(8 * 24)
            values = 50 + 10 * np.sin(hours * np.pi / 12) + 2 * rng.normal(size=(count, hours.size))
            values[:, -24:] *= 4
            times = np.datetime64("2024-01-01", "s") + 3600 * hours
            lines = pandas.DataFrame(values.T.round(2), pandas.Index(times, name="time"))
            lines = lines.melt(var_name="sensor", value_name="cars", ignore_index=False)
            old, new = (self.folder / f"{count}-{name}.parquet" for name in ("old", "new"))
            lines[lines.index < times[5 * 24]].reset_index().to_parquet(old)
            lines[lines.index >= times[4 * 24]].reset_index().to_parquet(new)
            data = {"path": str(old), "window": {"history": 24, "horizon": 6}}
            data["series"] = {"time": "time", "key": "sensor", "values": "cars"}
            title = f"Linear forecast, {count:,} series{of}"
            found = {"run": self.run(title, data, program=program, architecture="linear").seconds}
            for command, status in ("predict", 0), ("monitor", 3), ("detect", 0):
                line = [*program, command, self.folder / title, new]
                found[command] = measure(f"{command} with it", line, status=status).seconds
            return found

        few, many = seconds(2000), seconds(20_000)
        for command in few:
            yield f"Time of {command} for ten times the series", many[command] / few[command], 12
        before = seconds(20_000, released(self.folder), f", at {RELEASE}")
        for command in "predict", "monitor", "detect":
            ratio = many[command] / before[command]
            yield f"{command} on 20,000 series, over its time at {RELEASE}", ratio, 0.25

    def aggregation(self):
        def ingest(steps):
            series = {"time": "time", "key": "sensor", "values": "cars", "every": "1h"}
            data = {"path": str(readings(self.folder, 50, steps))}
            data |= {"series": series | {"aggregate": "mean"}}
            data["window"] = {"history": 24, "horizon": 12}
            return self.run(f"check, hourly means of 50 series of {steps:,}", data, command="check")

        small, large = ingest(60_480), ingest(604_800)
        yield "Time to aggregate ten times the readings", large.seconds / small.seconds, 12
        yield "Peak memory to aggregate them", large.gigabytes / small.gigabytes, 1.15

    def stock(self):
        for rows, lead in (10_000, 11), (100_000, 30):
            ratio = self.peer("by_hand", rows).seconds / self.ours(rows).seconds
            yield f"Speed-up over stock TFX packed by hand, {rows:,} rows", ratio, -lead

    def stock_per_column(self):
        ratio = self.peer("per_column", 10_000).seconds / self.ours(10_000).seconds
        yield "Speed-up over stock TFX with a feature for each column, 10,000 rows", ratio, -10


def main(folder, parts):
    names = ("tfx", "tensorflow", "apache-beam", "pyarrow", "pandas", "scikit-learn")
    print(f"Python {platform.python_version()},", ", ".join(f"{n} {version(n)}" for n in names))
    memory = psutil.virtual_memory().total / 1e9
    print(f"{processor()}, {psutil.cpu_count()} cores, {memory:.0f} GB\n")
    print("| Run | Seconds | CPU seconds | Peak GB | Seconds by step |\n|---|---|---|---|---|")
    bench = Bench(folder)
    results = [result for part in parts for result in getattr(bench, part)()]
    print("\n| Measure | Found | Target | Met |\n|---|---|---|---|")
    for title, found, target in results:  # A negative target stands for a lower bound.
        bound, met = ("at most", found <= target) if target > 0 else ("at least", found >= -target)
        print(f"| {title} | {found:.2f} | {bound} {abs(target)} | {'yes' if met else 'no'} |")


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-stock", action="store_true", help="skip the slow stock TFX peers")
    parts = ["tables", "commands", "default_model", "series", "forecasters", "calls"]
    parts += [
        "daily_files",
        "long_windows",
        "many_series",
        "aggregation",
        "stock",
        "stock_per_column",
    ]
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), arguments.only or parts[: -2 if arguments.no_stock else None])
