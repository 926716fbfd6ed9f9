import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from densepack.artifacts.examples import Rows
from densepack.packing import calendar
from support.tables import two_kinds
from support.training import scored, train_on

RNG = np.random.default_rng(0)
VALUES = two_kinds(600, signal=0)[1]
SIDE = {
    "road": RNG.choice(["north", "south"], 600).astype(object),
    "rain": np.float32(RNG.choice([0, 30], 600)),
    "day": pd.date_range("2023-01-01", periods=600).strftime("%Y-%m-%d").to_numpy(),
}
# Each side feature adds its own part, and the readings are noise.
TOTAL = (
    10 * (SIDE["road"] == "north")
    + SIDE["rain"] / 3
    + 10 * (pd.to_datetime(SIDE["day"]).weekday >= 5)
)
FRAME = pd.DataFrame(VALUES, columns=range(1, 13)).assign(**SIDE, total=TOTAL)
DATA = {"label": "total", "columns": "1..12"}


@pytest.mark.pipeline
@pytest.mark.parametrize("architecture", ["rocket", "linear", "mlp", "conv"])
def test_each_architecture_uses_each_kind_of_side_feature(tmp_path, architecture):
    features = {"road": "category", "rain": "number", "day": "calendar"}
    options = {"task": "regression", "architecture": architecture}
    options |= {} if architecture == "rocket" else {"epochs": 30, "learning_rate": 0.01}
    model = train_on(tmp_path, FRAME[:500], DATA | {"features": features}, **options)
    found = scored(model, VALUES[500:], **{name: cells[500:] for name, cells in SIDE.items()})
    assert np.abs(found - TOTAL[500:]).mean() < 2  # Without any one of them, it would be over 4.


@pytest.mark.pipeline
def test_a_number_feature_converts_to_tflite(tmp_path):
    data = DATA | {"features": {"rain": "number"}}
    model = train_on(tmp_path, FRAME, data, task="regression", tflite=True)
    rain = np.float32([0, 30, np.nan])
    model.verify_tflite(Rows(np.float32(VALUES[:3]), {"rain": rain}))
    assert np.diff(scored(model, VALUES[[0, 0]], rain=rain[:2])) == pytest.approx(10, abs=2)


def test_the_calendar_agrees_with_pandas():
    times = pd.to_datetime(RNG.integers(-(10**9), 4 * 10**9, 500), unit="s").floor("min")
    found = calendar.features(
        tf.constant([*times.strftime("%Y-%m-%dT%H:%M:%S"), ""]), "day"
    ).numpy()
    assert (found[:-1, calendar.WEEKDAYS].argmax(axis=1) == times.weekday).all()
    assert_allclose(found[:-1, 8], np.sin((times.hour + times.minute / 60) * np.pi / 12), atol=1e-5)
    assert not found[-1].any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="day must be a time"):
        calendar.features(tf.constant(["04/03/2016"]), "day")
