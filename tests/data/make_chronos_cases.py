"""Writes `chronos_cases.npz`: what the makers' library forecasts for some made-up series.

It needs the package chronos-forecasting, and so PyTorch. Release 3.0.0 made the stored file.
"""

from pathlib import Path

import numpy as np
import torch
from chronos import Chronos2Pipeline

rng = np.random.default_rng(0)
model = Chronos2Pipeline.from_pretrained("amazon/chronos-2").model


def waves(groups, series, steps):
    phases = rng.uniform(0, 6, (groups, series, 1))
    return np.sin(np.arange(steps) / 4 + phases) + rng.normal(0, 0.2, (groups, series, steps))


gaps = waves(3, 1, 100 + 7)
gaps[0, 0, 30:70] = gaps[1, 0, :83] = gaps[2, 0, 96:] = np.nan
covariates = waves(2, 3, 70 + 40)
covariates[:, 2] = np.arange(110) % 7 == 0
covariates[:, 0] += 2 * covariates[:, 2] - covariates[:, 1]
covariates[1, :, :20] = covariates[0, 1, 80:83] = np.nan
cases = {"gaps": (gaps, 7), "covariates": (covariates, 40), "patches": (waves(1, 1, 333), 53)}

stored = {}
for name, (readings, horizon) in cases.items():
    past, future = np.split(np.float32(readings), [-horizon], axis=2)
    future[:, 0] = np.nan
    groups, series, _ = past.shape
    with torch.no_grad():
        found = model(
            context=torch.tensor(past).flatten(0, 1),
            future_covariates=torch.tensor(future).flatten(0, 1),
            group_ids=torch.arange(groups).repeat_interleave(series),
            num_output_patches=-(-horizon // 16),
        ).quantile_preds[::series, :, :horizon]
    stored |= {f"{name} past": past, f"{name} future": future, name: found.numpy().swapaxes(1, 2)}
np.savez_compressed(Path(__file__).with_name("chronos_cases.npz"), **stored)
