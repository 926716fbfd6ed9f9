"""How far a forecast's skill may be from what another period like the eval one would show."""

import numpy as np
import pandas as pd
from scipy import special

_BLOCKS = 10


def skill_interval(lines: pd.DataFrame, skill: float) -> tuple[float, float] | None:
    """Returns a 95% interval, or None if the eval predictions have too few origins.

    Neighbouring windows overlap, and the series move together. So this is a jackknife that leaves
    out one long block of time after another.
    """
    sums = lines.dropna(subset="error").groupby("origin")[["error", "naive_error"]].sum()
    in_order = sums.loc[sorted(sums.index, key=lambda origin: (len(origin), origin))].to_numpy(
        float
    )
    if len(in_order) < _BLOCKS:
        return None
    blocks = np.array([block.sum(axis=0) for block in np.array_split(in_order, _BLOCKS)])
    own, naive = (blocks.sum(axis=0) - blocks).T
    if not naive.all():
        return None
    reach = special.stdtrit(_BLOCKS - 1, 0.975) * np.sqrt((_BLOCKS - 1) * np.var(own / naive))
    return skill - float(reach), min(1.0, skill + float(reach))
