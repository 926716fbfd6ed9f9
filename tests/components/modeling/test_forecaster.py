import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from support.tables import waves
from support.training import scored, train_on

pytestmark = pytest.mark.pipeline

DATA = {
    "series": {"time": "time", "each": "all"},
    "window": {"history": 24, "horizon": 6},
    "split": {"at": "2024-01-21 00:00"},
}


def test_nothing_from_the_split_onward_moves_a_fitted_number(tmp_path):
    frame, changed = waves(600), waves(600)
    changed["2024-01-21":] *= 10
    for name, readings in ("plain", frame), ("changed", changed):
        train_on(tmp_path / name, readings.reset_index(), DATA, epochs=2, quantiles=[0.1, 0.9])
    for file in "layout.json", "assets.extra/weights.npz":
        one, other = (tmp_path / name / "model" / file for name in ("plain", "changed"))
        if one.suffix == ".json":
            assert one.read_text() == other.read_text()
        else:
            assert all(map(np.array_equal, np.load(one).values(), np.load(other).values()))


def test_on_random_walks_the_last_reading_is_chosen(tmp_path):
    steps = np.random.default_rng(0).normal(size=(600, 2))
    frame = pd.DataFrame(steps.cumsum(axis=0), waves(600).index, ["north", "south"])
    model = train_on(tmp_path, frame.reset_index(), DATA)
    history = frame.to_numpy()[-24:].T
    assert_allclose(scored(model, history), history[:, -1:].repeat(6, axis=1), rtol=1e-6)


def test_several_values_with_gaps_and_one_of_them_predicted(tmp_path):
    frame = waves(600, ["speed", "flow"])
    frame["speed"] = 200 - 3 * frame["flow"].shift(6)  # Only the other value's history tells this.
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02)
    data = DATA | {"series": {"time": "time", "values": ["speed", "flow"]}, "label": "speed"}
    model = train_on(tmp_path, frame.reset_index(), data, architecture="linear")
    rows = np.stack([frame.to_numpy()[end - 24 : end].T.ravel() for end in range(500, 590)])
    actual = np.stack([frame["speed"].to_numpy()[end : end + 6] for end in range(500, 590)])
    assert np.nanmean(np.abs(scored(model, rows) - actual)) < 1  # The noise alone would give 2.4.
