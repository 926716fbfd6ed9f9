"""Makes `format-1-series.tar.xz`. Run it with the densepack of commit db1a5e1, and no later one.

Each folder of the archive holds a config, its data, the root that its commands left, and what
`predict` wrote for that data.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

RUN, PREDICT = "run config.yaml", "predict root data.csv --out predictions.csv"


def readings(hours):
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=hours, freq="60min")
    wave = 10 * np.sin(np.arange(hours) * np.pi / 12)[:, None]
    values = (50 + wave + rng.normal(size=(hours, 2))) * [1, 3]
    values[rng.random(values.shape) < 0.02] = np.nan
    return pd.DataFrame(values.round(2), times.rename("time"), ["north", "south"])


def long_form(wide):
    return wide.melt(var_name="sensor", value_name="flow", ignore_index=False).reset_index()


def table():
    rng, kind = np.random.default_rng(1), np.arange(150) % 2
    values = rng.normal(50, 3, (150, 8)) + 4 * kind[:, None]
    return pd.DataFrame(values.round(2), columns=[f"t{n}" for n in range(1, 9)]).assign(
        kind=np.array(["rest", "work"])[kind],
        site=rng.choice(["Zürich", "Bern"], 150),
        rain=rng.gamma(1, 2, 150).round(1),
        date=pd.date_range("2024-01-01", periods=150),
    )


def cases():
    series = {"time": "time", "key": "sensor", "values": "flow"}
    window = {"history": 24, "horizon": 3}
    forecast = {"series": series, "window": window}
    yield "forecast", long_form(readings(300)), forecast, {"quantiles": [0.1, 0.9], "hidden": 8}, []

    untimed = {"series": {"start": "2024-01-01", "every": "1h", "each": "all"}, "window": window}
    yield "untimed", readings(300).fillna(50), untimed, {"architecture": "linear"}, []

    days = long_form(readings(24 * 30))
    days["kind"] = np.where(days["time"].dt.weekday > 4, "rest", "work")
    days["flow"] -= 20 * (days["kind"] == "rest")
    yield "days", days, {"series": series, "window": "day", "label": "kind"}, {}, []

    plain = {"label": "kind", "columns": "t1..t8"}
    features = {"features": {"site": "category", "rain": "number", "date": "calendar"}}
    yield "features", table(), plain | features, {}, []

    again = [f"{RUN} --set model.seed=1", "rollback root"]
    yield "rollback", table(), plain, {"hidden": 4, "epochs": 60}, again


def write(folder, frame, data, model, commands):
    folder.mkdir()
    frame.to_csv(folder / "data.csv", index=False)
    config = {"root": "root", "data": {"path": "data.csv"} | data, "model": model}
    (folder / "config.yaml").write_text(json.dumps(config))
    for command in RUN, *commands, PREDICT:
        densepack = [sys.executable, "-m", "densepack_pipelines"]
        subprocess.run([*densepack, *command.split()], cwd=folder, check=True)
    (folder / "root" / "densepack.log").unlink()


if __name__ == "__main__":
    archive = Path(__file__).with_name("format-1-series.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as tar:
        for name, *case in cases():
            write(Path(scratch) / name, *case)
            tar.add(Path(scratch) / name, name)
