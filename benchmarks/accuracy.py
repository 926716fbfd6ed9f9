"""Runs the real pipeline on public and synthetic data, and prints how good its models are.

It reads the public sets from `../shared/data`. No choice in densepack rests on their test rows;
`selection.py` is what the default model was chosen by.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import filling
import forecast_table
import forecasts
import numpy as np
import pandas
import table_sets
from public_data import DATA, SHAPES, SHAPES_KEPT_ASIDE, TRAFFIC
from sklearn import ensemble, metrics

import densepack
import densepack_pipelines
from densepack_pipelines import demo_data

SEEDS = (0, 1, 2)


def run(root, data, **model):
    return densepack_pipelines.run({"root": root, "data": data, "model": model, "gate": "none"})


def over_seeds(title, root, data, **model):
    found = [run(root, data, seed=seed, **model).metrics["accuracy"] for seed in SEEDS]
    print(f"{title}: {np.mean(found):.3f} ({', '.join(f'{x:.3f}' for x in found)})", flush=True)
    return np.mean(found)


def boosted_trees(values, labels, has_classes):
    """scikit-learn's, untuned. They stop early if there are rows enough to hold some back."""
    kind = ensemble.HistGradientBoostingRegressor
    stops = len(labels) >= 100
    if has_classes:
        kind = ensemble.HistGradientBoostingClassifier
        stops &= np.unique(labels, return_counts=True)[1].min() >= 10
    return kind(early_stopping=bool(stops), random_state=0).fit(values, labels)


def ucr(folder, names):
    means = []
    for name in names:
        files = {"train": DATA / f"ucr/{name}_TRAIN.tsv", "eval": DATA / f"ucr/{name}_TEST.tsv"}
        training, test = map(np.loadtxt, files.values())
        data = files | {"label": 0, "columns": f"1..{training.shape[1] - 1}"}
        trees = boosted_trees(training[:, 1:], training[:, 0], True).score(test[:, 1:], test[:, 0])
        means.append(
            (over_seeds(f"{name} (boosted trees: {trees:.3f})", folder / name, data), trees)
        )
    own, trees = np.mean(means, axis=0)
    print(f"Mean of the {len(names)}: {own:.3f} (boosted trees: {trees:.3f})")


def traffic(folder):
    ucr(folder, TRAFFIC)


def shapes(folder):
    ucr(folder, SHAPES + SHAPES_KEPT_ASIDE)


def unordered(folder):
    """Tables whose columns have no order, by log loss or RMSE."""
    print("| Table | Measure | densepack | Boosted trees | Ratio |")
    ratios = []
    for name in table_sets.USED | table_sets.KEPT_ASIDE:
        training, (values, labels), has_classes = table_sets.divided(name)
        own = _predictions(folder / name, training, (values, labels), has_classes)
        trees = boosted_trees(*training, has_classes)
        if has_classes:
            both = own, trees.predict_proba(values)
            errors = [metrics.log_loss(labels, found, labels=trees.classes_) for found in both]
        else:
            both = own, trees.predict(values)
            errors = [metrics.root_mean_squared_error(labels, found) for found in both]
        ratios.append(errors[0] / errors[1])
        title = f"{name} (kept aside)" if name in table_sets.KEPT_ASIDE else name
        figures = f"{errors[0]:#.3g} | {errors[1]:#.3g} | {ratios[-1]:.2f}"
        print(f"| {title} | {'Log loss' if has_classes else 'RMSE'} | {figures} |", flush=True)
    print(f"The ratios' geometric mean: {np.exp(np.log(ratios).mean()):.3f}")


def _predictions(folder, training, test, has_classes):
    """Returns the default model's for the test rows. Chances are in the order of the classes."""
    import tensorflow as tf

    folder.mkdir()
    data = {"label": "label", "columns": f"x0..x{test[0].shape[1] - 1}"}
    for split, (values, labels) in ("train", training), ("eval", test):
        data[split] = folder / f"{split}.csv"
        table = pandas.DataFrame(values).add_prefix("x").assign(label=labels)
        table.to_csv(data[split], index=False)
    run(folder, data, task="classification" if has_classes else "regression")
    model = tf.saved_model.load(densepack.load(folder).folder).signatures["serving_default"]
    found = model(values=tf.constant(test[0], tf.float32))
    return found["probabilities" if has_classes else "prediction"].numpy()


def last_hour(folder):
    """Seven days of 207 sensors, a sensor-day to a row. The last two days are the eval rows."""
    speeds = pandas.read_csv(DATA / "los_loop/los_speed.csv").to_numpy()
    rows = speeds.reshape(7, 288, -1).swapaxes(1, 2).reshape(-1, 288)
    table = pandas.DataFrame(rows, columns=range(1, 289))
    table["day"] = np.repeat(range(7), speeds.shape[1])
    table.to_csv(folder / "speeds.csv", index=False)
    data = {"path": folder / "speeds.csv", "label": "277..288", "columns": "1..276"}
    data["split"] = {"by": "date", "column": "day"}
    for model in {}, {"architecture": "linear", "loss": "mae"}:
        outcome = run(folder / "forecast", data, task="regression", **model)
        print(f"A sensor-day's last hour, MAE, {model or 'default'}: {outcome.metrics['mae']:.3f}")
    held_out = rows[-2 * speeds.shape[1] :]
    repeated = np.abs(held_out[:, 276:] - held_out[:, [275]]).mean()
    training = rows[: -len(held_out)]
    trees = (boosted_trees(training[:, :276], target, False) for target in training[:, 276:].T)
    forecasts = np.transpose([one.predict(held_out[:, :276]) for one in trees])
    boosted = np.abs(held_out[:, 276:] - forecasts).mean()
    print(f"The last reading: {repeated:.3f}; boosted trees: {boosted:.3f}")


def hindsight(folder):
    import regret  # It loads TFX into this process, and so comes last.

    regret.hindsight(folder)


def interval(folder):
    """In three of four synthetic days, a jam of one to five hours adds 15 cars to each reading."""
    rng, (_, counts) = np.random.default_rng(0), demo_data.days(3000)
    start = np.where(rng.random(3000) < 0.75, rng.integers(0, 228, 3000), np.nan)
    end, position = start + rng.integers(12, 60, 3000), np.arange(288)
    counts += 15 * ((position >= start[:, None]) & (position < end[:, None]))
    table = pandas.DataFrame(counts, columns=range(1, 289)).assign(start=start, end=end)
    table.to_csv(folder / "events.csv", index=False)
    data = {"path": folder / "events.csv", "label": ["start", "end"], "columns": "1..288"}
    stages = {"cold": {}, "squared error": {"loss": "mse"}, "then IoU": {"warm_start": "served"}}
    for title, model in stages.items():
        outcome = run(folder / "interval", data, task="interval", **model)
        print(f"Interval, {title}: mean IoU {outcome.metrics['mean_iou']:.3f}", flush=True)


if __name__ == "__main__":
    series = forecasts.los_angeles, forecasts.etth1, forecasts.random_walks, forecasts.game_days
    series += forecasts.nord_pool, forecasts.bikes, forecasts.game_ends, forecast_table.table
    series += forecasts.madrid, forecasts.new_sensors, forecasts.detection, hindsight
    series += forecasts.totals, filling.gaps
    tables = traffic, shapes, unordered, last_hour, interval
    parts = {part.__name__: part for part in (*tables, *series)}
    usual = list(parts)
    parts["table_in_training"] = forecast_table.table_in_training
    parts["pretrained"] = forecast_table.pretrained
    warnings.simplefilter("ignore")  # Every broken sensor would be named.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or usual:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
