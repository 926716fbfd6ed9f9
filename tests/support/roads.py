"""Days of half-hourly readings on three roads, with a load to predict."""

import numpy as np
import pandas as pd

TIMES = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 1440, 30)]


def days(count=600, seed=0):
    """The load depends on the hour from 17:00 and on the road. On the west road it is noisy."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(50, 5, (count, 48)).round(2), columns=TIMES)
    road = rng.choice(["north", "east", "west"], count)
    noise = rng.normal(size=count) * np.where(road == "west", 5, 0.5)
    load = frame["17:00"] + frame["17:30"] + 6 * (road == "north") + noise
    dates = pd.date_range("2023-01-01", periods=count).strftime("%Y-%m-%d")
    return frame.assign(road=road, date=dates, load=load.round(2))


NEW = days(4, seed=1).assign(road=["north", "NORTH ", "unseen", None])
NEW.iloc[0, 3] = np.nan
