"""Reads the frequency and the phase of a grid off some times."""

import numpy as np

from densepack.core import durations, frequencies
from densepack.core.durations import DAY, HOUR, MINUTE, SECOND
from densepack.core.frequencies.base import TOLERANCE, Frequency
from densepack.core.frequencies.business_days import BusinessDays
from densepack.core.frequencies.months import MONTH, Months

USUAL_STEPS = np.array(
    [*(unit * n for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 6, 10, 15, 20, 30))]
    + [HOUR * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)
_FEWEST_BUSINESS_DAYS = 15


def intervals(series: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns the time from each reading of a series to its next at another time."""
    order = np.lexsort((times, series))
    found = np.diff(times[order])[np.diff(series[order]) == 0]
    return found[found > 0]


def step_of(series: np.ndarray, times: np.ndarray) -> int | None:
    """Returns the milliseconds between the readings of a series, where that is plain."""
    lengths, counts = np.unique(intervals(series, times), return_counts=True)
    if not lengths.size:
        return None
    # A sample of shuffled lines holds as many gaps of two or three steps as of one.
    shortest = int(lengths[counts * 4 >= counts.max()][0])
    if counts[lengths % shortest == 0].sum() >= 0.9 * counts.sum():
        return shortest
    ratios = lengths[:, None] / USUAL_STEPS
    single = counts @ (np.abs(ratios - 1) < 0.1) / counts.sum()
    whole = counts @ (np.abs(ratios - ratios.round().clip(1)) < 0.2) / counts.sum()
    merit = single * (whole > 0.9)
    return int(USUAL_STEPS[merit.argmax()]) if merit.max() > 0.01 else None


def frequency_of(series: np.ndarray, times: np.ndarray, shown: np.ndarray) -> Frequency | None:
    """Like `step_of`, but it also knows the calendar's periods. `shown` are the local times."""
    month, spans = Months(MONTH), intervals(series, shown)
    if spans.size and spans.min() >= 27 * DAY:
        months = intervals(series, month.containing(shown))
        # Four weeks, or 30 days, would wander through the month.
        is_fixed = np.ptp(spans) == 0 and len(spans) > 3
        if (
            len(months) == len(spans)
            and not is_fixed
            and np.abs(spans - months * MONTH).max() < 6 * DAY
        ):
            return Months(int(np.gcd.reduce(months)) * MONTH)
    if not (step := step_of(series, times)):
        return None
    if step == DAY and len(np.unique(shown // DAY)) >= _FEWEST_BUSINESS_DAYS:
        business = BusinessDays(DAY, phase_of(shown, BusinessDays(DAY)))
        if business.fits(shown).all():
            return business
    return frequencies.named(durations.spelled(step))


def roomy_step(series: np.ndarray, times: np.ndarray) -> str:
    """Returns the shortest usual period in which irregular readings leave few gaps."""
    spans = intervals(series, times)
    wide_enough = (
        USUAL_STEPS[0.9 * np.quantile(spans, 0.75) <= USUAL_STEPS] if spans.size else [HOUR]
    )
    return frequencies.named(durations.spelled(wide_enough[0])).name if len(wide_enough) else "1mo"


def phase_of(times: np.ndarray, frequency: Frequency) -> int:
    """Returns how long after a whole multiple of the step the readings come."""
    step = frequency.step
    phases, counts = np.unique(times % step, return_counts=True)
    if not counts.size:
        return 0
    commonest = int(phases[counts.argmax()])
    if not frequency.has_dates or (step > DAY and not np.ptp(phases % DAY)):
        return commonest
    turns = counts @ np.exp(2j * np.pi * phases / step)
    centre = np.angle(turns) / (2 * np.pi) * step
    # Stamps that wander, or that are all a few seconds late, mean the round time. But a day's
    # reading at 23:59 is not the next day's.
    is_near = abs(centre) <= step * (0.05 if counts.size == 1 else TOLERANCE / 2)
    if is_near and not (step >= DAY and phases.min() > step / 2):
        return 0
    return commonest if counts.max() * 2 > counts.sum() else int(centre % step)
