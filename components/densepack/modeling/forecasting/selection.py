"""Blends the forecasters, by how they do in several periods that they have not learned."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from densepack.artifacts.choice import Choice, Ingredient
from densepack.core import progress
from densepack.framings import splitting
from densepack.modeling.forecasting import evidence, forecasters
from densepack.modeling.forecasting.base import Cases, Forecaster, Problem

_PERIODS, _ROUNDS = 5, 10  # Each period of the validation cases picks so many times.
# Fitted shares are noisy, so the candidates near the best loss also split some picks evenly.
_NEAR, _EVEN = 1.15, 0.5
_LEAST_SHARE = 0.1  # A smaller one is not worth its fit, or its time in the served model.
_LEAST_CHANCE = 0.25  # With less chance of beating a simpler forecaster, a blend gives way.
_EARLIER_CUTS = (0.75, 0.5, 0.25)  # Shares of the training cases that are held out in turn.


class Trial(NamedTuple):
    """A candidate, and its forecasts of the validation cases."""

    forecaster: Forecaster
    forecasts: np.ndarray


@dataclass(frozen=True)
class Blend(Forecaster):
    """A weighted mean of several forecasters."""

    parts: tuple[Forecaster, ...] = ()
    shares: tuple[float, ...] = ()
    shares_of_totals: tuple[float, ...] = ()  # If those have a blend of their own.

    @property
    def name(self) -> str:
        if not self.shares_of_totals:
            return self._named(self.shares)
        return f"{self._named(self.shares)}; for totals, {self._named(self.shares_of_totals)}"

    def _named(self, shares: tuple[float, ...]) -> str:
        used = {part.name: share for part, share in zip(self.parts, shares, strict=True) if share}
        listed = " and ".join(f"{name} ({share:.0%})" for name, share in used.items())
        return f"a blend of {listed}" if len(used) > 1 else next(iter(used))

    def fit(self, cases: Cases) -> "Blend":
        return replace(self, parts=tuple(part.fit(cases) for part in self.parts))

    def predict(self, cases: Cases) -> tf.Tensor:
        shares = self.shares
        if self.shares_of_totals:
            pairs = zip(self.shares_of_totals, shares, strict=True)
            shares = tuple(tf.where(cases.is_total[:, None], *map(np.float32, p)) for p in pairs)
        shared = zip(self.parts, shares, strict=True)
        return tf.add_n([part.predict(cases) * share for part, share in shared])

    @property
    def weights(self) -> list[np.ndarray]:
        return [array for part in self.parts for array in part.weights]


def kinds(problem: Problem) -> list[type[Forecaster]]:
    """Returns the kinds of forecaster that suit a problem, and that `model.architecture` allows."""
    asked = problem.model.architecture
    allowed = (kind for kind in forecasters.FORECASTERS if asked in ("auto", kind.architecture))
    return [kind for kind in allowed if kind.suits(problem)]


def trials(
    tried: list[type[Forecaster]], problem: Problem, training: Cases, validation: Cases
) -> list[Trial]:
    """Fits every candidate of some kinds."""
    found = []
    for kind in tried:
        progress.working(f"Trainer, trying {kind.__name__.lower()} forecasters")
        candidates = kind.candidates(problem, training, validation)
        found += [Trial(one, validation.through(one.predict)) for one in candidates]
    return found


def choose(
    found: list[Trial], training: Cases, origins: np.ndarray, validation: Cases
) -> Forecaster:
    """Returns a blend of the best candidate of each kind, unless a naive baseline does better.

    `origins` are those of the training cases.
    """
    problem = found[0].forecaster.problem

    def losses(trial: Trial) -> np.ndarray:
        return validation.losses(trial.forecasts, problem.model.loss)

    best: dict[type[Forecaster], Trial] = {}
    for trial in found:  # Within a fitted kind, a richer candidate has to be clearly better.
        so_far = best.setdefault(kind := type(trial.forecaster), trial)
        if evidence.is_clear(
            evidence.in_blocks(losses(so_far) - losses(trial)), 0 if kind.is_naive else 1
        ):
            best[kind] = trial
    fitted = [trial for kind, trial in best.items() if not kind.is_naive]
    naive = next((trial for kind, trial in best.items() if kind.is_naive), None)
    blend = _weighed(_blend(fitted, validation), fitted, validation) if fitted else naive
    assert blend
    if not naive or not fitted:
        return blend.forecaster
    gains = evidence.in_blocks(losses(naive) - losses(blend))
    if not evidence.is_clear(gains):  # One period may mislead, so a quick fit is tried on others.
        quick = min(fitted, key=lambda trial: (not trial.forecaster.is_quick, losses(trial).sum()))
        gains += _earlier_gains(quick.forecaster, naive.forecaster, training, origins)
    by_size = _contest(blend, naive, validation).chance
    doubt = 1 - max(evidence.chance_of_a_gain(gains), by_size)
    if not blend.forecaster.learns:  # It has fitted nothing by luck, and is usually the better.
        doubt *= _contest(naive, blend, validation).trust
    return _hedged(blend.forecaster, naive.forecaster, 1 - doubt)


def with_totals(
    chosen: Forecaster, found: list[Trial], validation: Cases, origins: int
) -> Forecaster:
    """Gives totals a blend of their own, by the validation cases of so many origins.

    What the series share is learned mostly from the parts, which are noisier. And all the totals
    add up the same parts, so they hold no more evidence that it suits them than one series would.
    """
    classical = next((one for one, _ in found if not one.learns and not one.is_naive), None)
    totals = validation.only(validation.is_total)
    if not (classical and chosen.learns and len(totals.actual)):
        return chosen
    own, usual = (totals.through(one.predict) for one in (chosen, classical))
    contest = evidence.Contest.of(own, usual, totals, chosen.problem.model.loss, origins)
    hedged = _hedged(chosen, classical, contest.trust)
    if hedged is chosen:
        return chosen
    blends = _as_blend(chosen), _as_blend(hedged)
    parts = {id(part): part for blend in blends for part in blend.parts}
    shares = [dict(zip(map(id, blend.parts), blend.shares, strict=True)) for blend in blends]
    of_parts, of_totals = (tuple(own.get(key, 0.0) for key in parts) for own in shares)
    return Blend(chosen.problem, tuple(parts.values()), of_parts, of_totals)


def _contest(challenger: Trial, usual: Trial, validation: Cases) -> evidence.Contest:
    loss = usual.forecaster.problem.model.loss
    return evidence.Contest.of(challenger.forecasts, usual.forecasts, validation, loss)


def _weighed(blend: Trial, found: list[Trial], validation: Cases) -> Trial:
    """Moves a blend towards a forecaster that needs no training, as far as the evidence is thin."""
    classical = next((trial for trial in found if not trial.forecaster.learns), None)
    if not classical:
        return blend
    trust = _contest(blend, classical, validation).trust
    hedged = _hedged(blend.forecaster, classical.forecaster, trust)
    forecasts = {id(trial.forecaster): trial.forecasts for trial in found}
    mixed = _as_blend(hedged)
    return Trial(hedged, np.tensordot(mixed.shares, [forecasts[id(p)] for p in mixed.parts], 1))


def _hedged(richer: Forecaster, simpler: Forecaster, chance: float) -> Forecaster:
    """Where the evidence leaves open which is better, each gets its chance as its share."""
    if chance < _LEAST_CHANCE:
        return simpler
    if 1 - chance < _LEAST_SHARE:
        return richer
    blend = _as_blend(richer)
    pairs = zip(blend.parts, blend.shares, strict=True)
    others = [(part, chance * share) for part, share in pairs if part is not simpler]
    if not others:
        return simpler
    parts, shares = zip(*others, strict=True)
    return Blend(blend.problem, (*parts, simpler), (*shares, 1 - sum(shares)))


def _as_blend(forecaster: Forecaster) -> Blend:
    if isinstance(forecaster, Blend):
        return forecaster
    return Blend(forecaster.problem, (forecaster,), (1.0,))


def recorded(chosen: Forecaster, hidden: list[str], pretrained: float = 0) -> Choice:
    """Returns what a refit needs. It takes the parts of the calendar that were `hidden`."""
    blend = _as_blend(chosen)
    parts = [
        Ingredient(
            kind=type(part).__name__,
            share=share,
            share_of_totals=of_totals,
            options={name: getattr(part, name) for name in part.options},
        )
        for part, share, of_totals in zip_longest(blend.parts, blend.shares, blend.shares_of_totals)
    ]
    return Choice(
        parts=parts, is_short=chosen.problem.is_short, hidden=hidden, pretrained=pretrained
    )


def restored(choice: Choice, problem: Problem, training: Cases) -> Forecaster:
    """Returns what was chosen earlier, with the same shares, fitted on other cases."""
    named = {kind.__name__: kind for kind in forecasters.FORECASTERS}
    parts = [named[part.kind].restored(problem, part.options, training) for part in choice.parts]
    shares = tuple(part.share for part in choice.parts)
    of_totals = tuple(p.share_of_totals for p in choice.parts if p.share_of_totals is not None)
    return Blend(problem, tuple(parts), shares, of_totals) if parts[1:] else parts[0]


def shares_of(forecasts: list[np.ndarray], cases: Cases, loss: str) -> np.ndarray:
    """Blends a forecast with the naive baselines before it, if that clearly beats the best one."""
    votes = _picks(forecasts, cases, loss)
    shares = votes / votes.sum()
    naive = [cases.losses(forecast, loss) for forecast in forecasts[:-1]]
    best = int(np.argmin([losses.sum() for losses in naive]))
    gains = naive[best] - cases.losses(np.tensordot(shares, forecasts, 1), loss)
    return (
        shares
        if gains.size > 1 and evidence.is_clear(evidence.in_blocks(gains))
        else np.eye(len(shares))[best]
    )


def _picks(forecasts: list[np.ndarray], cases: Cases, loss: str) -> np.ndarray:
    """Each period picks again and again whichever forecast most improves its mean so far.

    That is ensemble selection (Caruana and others, 2004), bagged over time. This returns how often
    each one is picked.
    """
    found = np.zeros(len(forecasts))
    for period in np.array_split(np.arange(len(cases.actual)), min(_PERIODS, len(cases.actual))):
        period = period[:: 1 + cases.actual[period].size // (1 << 20)]
        own, options = cases.only(period), [forecast[period] for forecast in forecasts]
        total = np.zeros_like(options[0])
        for count in range(1, _ROUNDS + 1):
            means = ((total + more) / count for more in options)
            best = np.argmin([own.losses(mean, loss).sum() for mean in means])
            found[best] += 1
            total += options[best]
    return found


def blended(forecasts: list[np.ndarray], validation: Cases, loss: str) -> np.ndarray:
    """Returns each forecast's share of their blend, which is 0 for one that does not help."""
    votes = _picks(forecasts, validation, loss)
    losses = np.array([validation.losses(forecast, loss).sum() for forecast in forecasts])
    near = losses <= _NEAR * losses.min()
    votes += _EVEN * votes.sum() * near / near.sum()
    votes[votes < _LEAST_SHARE * votes.sum()] = 0
    return votes / votes.sum()


def _blend(found: list[Trial], validation: Cases) -> Trial:
    problem = found[0].forecaster.problem
    every = blended([trial.forecasts for trial in found], validation, problem.model.loss)
    kept = np.flatnonzero(every)
    if len(kept) == 1:
        return found[kept[0]]
    shares = tuple(every[kept].tolist())
    blend = Blend(problem, tuple(found[n].forecaster for n in kept), shares)
    return Trial(blend, np.tensordot(shares, [found[n].forecasts for n in kept], 1))


def _earlier_gains(
    fitted: Forecaster, naive: Forecaster, cases: Cases, origins: np.ndarray
) -> list[float]:
    """Returns blocks of gains over a naive baseline, from fits at earlier cut-offs."""
    problem, gains = fitted.problem, list[float]()
    for share in _EARLIER_CUTS:
        before, after = splitting.validation(origins, share, problem.horizon)
        held = cases.only(np.flatnonzero(after)[: len(origins) // 4])
        if min(before.sum(), len(held.actual)) > evidence.BLOCKS:
            naive_losses, own_losses = (
                held.losses(held.through(one.predict), problem.model.loss)
                for one in (naive, fitted.fit(cases.only(before)))
            )
            gains += evidence.in_blocks(naive_losses - own_losses)
    return gains
