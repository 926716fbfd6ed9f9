"""Whether a model's errors have risen by more than chance explains."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from densepack.artifacts import migrations
from densepack.artifacts.health import Episode
from densepack.artifacts.reference import Reference
from densepack.artifacts.scores import Metrics
from densepack.artifacts.summary import figure
from densepack.artifacts.windows import WindowSpec
from densepack.core.durations import DAY
from densepack.series.axis import Axis
from densepack.series.timescale import Timescale
from densepack.watching.scored import Scored

_SPANS = (1, 2, 7, None)  # The latest so many days are tested, and then all of them.
_CHANCE = 0.001  # That of a false alarm in each test.
_NOTABLE = 1.2  # A smaller rise in a forecast's error is no reason to retrain, however sure.
_NOTABLE_SHARE = 0.05  # The same for any other model, as a share of its metric.
# The spread of the logarithm of a day's error is taken to be this, as if so many days showed it.
_PRIOR_SPREAD, _PRIOR_DAYS = 0.15, 6
_GROUPS = 20  # Rows are dealt into so many groups, whose metrics show their spread.
_FEWEST_TO_BLAME_ONE = 4  # With so many series, a rise that one of them explains is its own.


class Judgement(NamedTuple):
    """With what is wrong with single series."""

    degraded: bool
    reason: str
    broken: list[str] = []


def sound_rows(scored: Scored, spec: WindowSpec) -> tuple[np.ndarray, list[Episode]]:
    """Returns which rows no fault or outlier touches, and the episodes that touch any.

    If most of the series shift together, it is the world that has changed and not a sensor.
    """
    series, found = scored.columns["series"], list[Episode]()
    ends = _last_periods(scored, spec)
    first_scored = ends.min() - (spec.horizon or spec.history)
    shifts = np.array([(n, e.first, e.last) for n, _, e in scored.broken if e.kind == "shifted"])
    sound, rows_of = np.ones(len(series), bool), pd.Series(series).groupby(series).indices
    meets_outlier = scored.columns.get("outlier", np.zeros(len(series), bool)).copy()
    # A forecast soon gets over a gap, but not over wrong readings in its history.
    after_a_gap = min(spec.min_history, Timescale.of(spec.frequency).block)

    @functools.cache  # Thousands of series that shift together ask about the same few spans.
    def most_shift_within(first: int, last: int) -> bool:
        meanwhile = (shifts[:, 1] <= last) & (shifts[:, 2] >= first)
        return 2 * np.count_nonzero(np.bincount(shifts[meanwhile, 0])) > len(rows_of)

    for number, _, episode in scored.broken:
        back = after_a_gap if episode.kind == "silent" else spec.min_history
        rows = rows_of.get(number, np.empty(0, int))
        touched = (ends[rows] >= episode.first) & (ends[rows] - spec.horizon - back < episode.last)
        if episode.kind == "shifted" and most_shift_within(episode.first, episode.last):
            meets_outlier[rows[touched]] = False
        else:
            sound[rows[touched]] = False
            # A silence leaves no rows that it could touch.
            is_current = episode.kind == "silent" and episode.last >= first_scored
            found += [episode] if touched.any() or is_current else []
    return sound & ~meets_outlier, found


def failed_sensors(scored: Scored, spec: WindowSpec) -> str | None:
    """Says so if most of the series are silent or stuck at the newest time that is scored.

    What is left of them then says little of the forecasts that people get.
    """
    newest = _last_periods(scored, spec).max()
    # A day's row and a horizon may reach past the newest reading, at which every episode ends.
    newest = min(newest, scored.last_period)
    failed = {
        number
        for number, _, episode in scored.broken
        if episode.kind != "shifted" and episode.first <= newest <= episode.last
    }
    watched = failed.union(scored.columns["series"].tolist())
    if 2 * len(failed) <= len(watched):
        return None
    return (
        f"the sensors are at fault, since {len(failed):,} of {len(watched):,} series are silent "
        "or stuck; mend them, because training again would not help"
    )


def _last_periods(scored: Scored, spec: WindowSpec) -> np.ndarray:
    """Returns the last period that each row is about."""
    if spec.horizon:
        return scored.columns["origin"] + spec.horizon
    return (scored.columns["day"].astype("M8[ms]").astype(int) + DAY) // spec.frequency.step - 1


def of_forecast(scored: Scored, spec: WindowSpec, known: Reference, expected: Metrics) -> Judgement:
    """Compares days with the eval period's, series for series and at the same times of day."""
    usual = dict(zip(known.series, known.errors, strict=True))
    fallback = np.nan if usual else expected.get("mae") or np.nan
    units = np.array([migrations.of_series(usual, key) or fallback for key in scored.keys])
    errors, series = scored.errors(), scored.columns["series"]
    periods, where = np.unique(scored.columns["origin"], return_inverse=True)
    origins = pd.Series(Axis.of(spec).iso(spec.frequency.times(periods)))
    rows = pd.DataFrame(
        {
            "day": pd.factorize(origins.str[:10])[0][where],
            "series": series,
            "lines": (~np.isnan(errors)).sum(axis=1),
            "error": np.nansum(errors, axis=1),
            "naive": np.nansum(scored.errors(scored.metrics()[1]), axis=1),
        }
    )
    rows["ratio"] = rows["error"] / units[series]
    rated, usual_days = rows.dropna(), _usual_days(known, set(origins.str[11:16]))
    if rise := _rise(rated, usual_days, period_of(spec)):
        days, text = rise
        latest = rated[rated["day"] > rated["day"].max() - days]
        if _has_seen_the_rise(usual_days) and _keeps_its_skill(latest, expected):
            reason = "the error rose before this model was trained, and its skill is as it was"
            return Judgement(False, reason)
        worst = (latest["ratio"] - latest["lines"]).groupby(latest["series"]).sum().idxmax()
        others = rated[rated["series"] != worst]
        if latest["series"].nunique() < _FEWEST_TO_BLAME_ONE or _rise(others, usual_days):
            return Judgement(True, text)
        alone = f"{scored.series[worst]} alone is forecast far worse than in the eval period"
        return Judgement(False, "the error has risen in one series only", [alone])
    if behind := _behind_naive(rows[scored.columns["comparable"]], period_of(spec)):
        return Judgement(True, behind)
    return Judgement(
        False, "the error is as in the eval period, as far as chance allows one to tell"
    )


def _has_seen_the_rise(usual: np.ndarray) -> bool:
    """Whether the eval period's own last days had a notably larger error than its others."""
    ends = [usual[-span:].mean() for span in _SPANS if span and span < len(usual)]
    return bool(ends) and max(ends) - np.median(usual) > np.log(_NOTABLE)


def _keeps_its_skill(rows: pd.DataFrame, expected: Metrics) -> bool:
    """Readings that have grown, or grown noisier, raise the naive baseline's error alike."""
    usual = min(1, _NOTABLE * (1 - (expected.get("skill") or 0)))
    return bool(rows["error"].sum() <= usual * rows["naive"].sum())


def _usual_days(known: Reference, clock_times: set[str]) -> np.ndarray:
    """Returns the logarithm of each eval day's error, at some times of day if it has those."""
    ratios = pd.Series(known.ratios, known.origins.astype(object))
    if ratios.empty:
        return np.empty(0)
    alike = ratios[ratios.index.str[11:16].isin(clock_times)]
    ratios = alike if len(alike) > 2 else ratios
    return np.log(ratios.groupby(ratios.index.str[:10]).mean().to_numpy().clip(1e-3))


def _rise(rows: pd.DataFrame, usual: np.ndarray, period: str = "day") -> tuple[int, str] | None:
    days = rows.groupby("day")[["ratio", "lines"]].sum()
    logs = np.log((days["ratio"] / days["lines"]).clip(1e-3)) - (usual.mean() if usual.size else 0)
    for span in _SPANS if len(days) else ():
        latest, weights = (
            part.to_numpy()[-(span or len(days)) :] for part in (logs, days["lines"])
        )
        mean = np.average(latest, weights=weights)
        if _is_sure(mean, weights.sum() / days["lines"].max(), usual, 1 / max(1, len(usual))):
            text = f"the error is {np.exp(mean):.2f} times that of the eval period"
            reach = int(days.index[-1] - days.index[-len(latest)]) + 1
            return reach, f"{_over(len(latest), period)}, {text}"
    return None


def _behind_naive(rows: pd.DataFrame, period: str) -> str | None:
    days = rows.groupby("day")[["error", "naive"]].sum().query("error > 0 and naive > 0")
    logs = np.log(days["error"] / days["naive"]).to_numpy()
    for latest in (logs[-7:], logs) if len(logs) > 2 else ():
        if _is_sure(latest.mean(), len(latest), latest):
            ratio = np.exp(latest.mean())
            return (
                f"{_over(len(latest), period)}, the error is {ratio:.2f} times a naive baseline's"
            )
    return None


def _is_sure(rise: float, days: float, sample: np.ndarray, more_variance: float = 0) -> bool:
    """A t-test of a mean logarithm, with the spread of a day's from a sample and the prior."""
    freedom = _PRIOR_DAYS + max(0, len(sample) - 1)
    squares = _PRIOR_DAYS * _PRIOR_SPREAD**2 + (sample.var() * len(sample) if sample.size else 0)
    independent = min(days, days**0.7)  # Neighbouring days are alike.
    deviation = np.sqrt(squares / freedom * (1 / independent + more_variance))
    return bool(rise > max(np.log(_NOTABLE), special.stdtrit(freedom, 1 - _CHANCE) * deviation))


def _over(count: int, period: str = "day") -> str:
    if count > 1:
        return f"over the latest {count} {period}s"
    return "on the latest day" if period == "day" else f"in the latest {period}"


def of_rows(scored: Scored, expected: Metrics, eval_rows: int) -> Judgement:
    """Compares the task's first metric, which is a mean over the rows."""
    name = scored.task.metrics[0]
    if len(scored.rows) < _GROUPS:
        return Judgement(False, f"{len(scored.rows)} rows are too few to tell")
    for when, part in _latest_days(scored):
        if len(part.rows) >= _GROUPS and (text := _worse(part, expected, eval_rows)):
            return Judgement(True, when + text)
    return Judgement(False, f"{name} is as on the eval rows, as far as chance allows one to tell")


def _latest_days(scored: Scored) -> Iterator[tuple[str, Scored]]:
    """Yields the rows of each span that is tested, after the words that lead its finding."""
    if (days := scored.columns.get("day")) is not None:
        distinct = np.unique(days)
        for span in filter(None, _SPANS):
            yield f"{_over(span)}, ", scored.only(np.isin(days, distinct[-span:]))
    yield "", scored


def _worse(scored: Scored, expected: Metrics, eval_rows: int) -> str | None:
    """Says how the model does worse than on its eval rows, or than a naive baseline, if it does."""
    task, name, size = scored.task, scored.task.metrics[0], len(scored.rows)
    dealt = np.array_split(np.random.default_rng(0).permutation(size), _GROUPS)
    groups = [scored.only(rows).metrics() for rows in dealt]
    own, naive = np.array([[task.badness(m[0]), task.badness(m[2])] for m in groups]).T
    now, _, trivial = scored.metrics()
    for rival, metrics, spread in (
        ("on the eval rows", expected, own.std(ddof=1) * np.sqrt(1 + size / max(1, eval_rows))),
        ("for a naive baseline", trivial, (own - naive).std(ddof=1)),
    ):
        if metrics.get(name) is None:
            continue
        chance = special.stdtrit(_GROUPS - 1, 1 - _CHANCE) * spread / np.sqrt(_GROUPS)
        limit = (bar := task.badness(metrics)) + max(chance, _NOTABLE_SHARE * abs(bar))
        if task.badness(now) > limit:
            return f"{name} is {figure(now[name])}, against {figure(metrics[name])} {rival}"
    return None


def period_of(spec: WindowSpec) -> str:
    """Returns what the scores' "days" are. Where readings are rarer, each step is one."""
    if spec.frequency.has_dates and spec.frequency.step <= DAY:
        return "day"
    return {"1w": "week", "1mo": "month", "1q": "quarter", "1y": "year"}.get(spec.every, "period")
