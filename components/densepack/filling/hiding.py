"""Hides readings in gaps that are shaped like the real ones, to learn from and to be scored on."""

from collections.abc import Iterator

import numpy as np

from densepack.series.stretches import ordinals

_SHARE = 0.05  # Of the readings, in each round. More would make the task harder than it is.
_LONG = 6
_ENOUGH = 100_000
_MOST_ROUNDS = 24


def rounds(is_gap: np.ndarray, is_read: np.ndarray) -> Iterator[np.ndarray]:
    """Takes `[samples, variables]` flags, and yields which readings each round hides.

    A gap is moved to another sample of its own variable. Gaps that start together move together if
    chance does not explain that, so that an outage of many sensors is still one.
    """
    samples = len(is_gap)
    edges = np.diff(is_gap.T.astype(np.int8), prepend=0, append=0)
    variables, starts = np.nonzero(edges == 1)
    lengths = np.minimum(np.nonzero(edges == -1)[1] - starts, samples // 2)
    is_shared = (lengths >= _LONG) | (is_gap.mean(axis=1)[starts] > 0.5)
    causes = np.where(is_shared, starts, samples + np.arange(len(starts)))
    _, outages = np.unique(causes, return_inverse=True)
    wanted = _SHARE * is_read[:, is_gap.any(axis=0)].sum()
    copies = wanted / max(1, lengths.sum())
    rng = np.random.default_rng(0)
    count = 0
    for _ in range(_MOST_ROUNDS):
        times = rng.poisson(copies, outages.max() + 1)
        if not times.any():
            times[rng.integers(len(times))] = 1
        moved = rng.integers(samples, size=times.sum())
        gaps = np.arange(len(starts)).repeat(times[outages])
        firsts = moved[(times.cumsum() - times)[outages[gaps]] + ordinals(times[outages])]
        hidden = np.zeros_like(is_gap)
        places = firsts.repeat(lengths[gaps]) + ordinals(lengths[gaps])
        hidden[places % samples, variables[gaps].repeat(lengths[gaps])] = True
        hidden &= is_read
        if hidden.any():
            yield hidden
        count += hidden.sum()
        if count >= _ENOUGH:
            return
