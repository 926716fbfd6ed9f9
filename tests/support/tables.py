"""Made-up tables, and the real ones where they are at hand."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

REPOSITORY = Path(__file__).parents[2]
INPUTS = REPOSITORY / "tests" / "data" / "inputs"


def real(name):
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not in ../shared/data")
    return path


def two_kinds(rows, columns=12, seed=0, signal=3.0):
    """Returns labels 0 and 1, and readings near 50 whose first half is higher for a 1."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % 2)
    values = rng.normal(50, 3, (rows, columns))
    values[:, : columns // 2] += signal * labels[:, None]
    values[rng.random(values.shape) < 0.03] = np.nan
    return labels, values.round(2)


def waves(hours, names=("north", "south"), seed=0):
    """Returns hourly series in the wide form: a daily wave, each at its own level, and noise."""
    rng, hour = np.random.default_rng(seed), np.arange(hours)[:, None]
    level = 50 * np.arange(1, len(names) + 1)
    values = level + 10 * np.sin(hour * np.pi / 12 + level) + rng.normal(size=(hours, len(names)))
    times = pd.date_range("2024-01-01", periods=hours, freq="60min", name="time")
    return pd.DataFrame(values.round(2), times, list(names))


def write_csv(path, labels, values, header=None):
    """Writes the label, if any, as column 0, and the readings as columns 1 and up."""
    first = 1 if labels is None else 0
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header or range(first, values.shape[1] + 1))
        for index, row in enumerate(values):
            cells = ["" if np.isnan(value) else value for value in row]
            writer.writerow(cells if labels is None else [labels[index], *cells])
    return path


def write_config(folder, **sections):
    data = {"path": "days.csv", "label": 0, "columns": "1..12"} | sections.pop("data", {})
    path = folder / "config.yaml"
    path.write_text(json.dumps({"root": "root", "data": data} | sections))
    return path


def long_form(wide):
    """Returns a line for each reading, with its `time`, its `sensor` and its `flow`."""
    return wide.melt(var_name="sensor", value_name="flow", ignore_index=False).dropna()


def broken(wide, first, length):
    """Returns the long form, in which the first five series fail for a while, in five ways."""
    wide, during = wide.copy(), slice(first, first + length)
    wide.iloc[during, 0], wide.iloc[during, 1] = wide.iloc[first, 0], 0
    wide.iloc[during, 2] *= 1.609
    wide.iloc[during, 3:5] = np.nan
    lines = wide.melt(var_name="sensor", value_name="flow", ignore_index=False)
    return lines[lines["flow"].notna() | (lines["sensor"] != wide.columns[3])]
