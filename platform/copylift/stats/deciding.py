"""The decision at one look. Readouts, replays and simulations all decide here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from copylift.stats.boundaries import boundary_of, level_of
from copylift.stats.design import Design, Looks
from copylift.stats.effects import Comparison
from copylift.stats.moments import Flags, Floats

POWER = 0.8
FUTILE_BELOW = 0.05


@dataclass(frozen=True)
class Guard:
    """One guardrail, for each arm. An arm that is neither harmed nor safe is undecided."""

    level: float
    harmed: Flags
    safe: Flags


@dataclass(frozen=True)
class Judgement:
    """Arrays whose last axis is the arms after the control."""

    level: Floats
    """What each arm's p-value was held to. Its interval at this level excludes zero just when it passed."""
    better: Flags
    worse: Flags
    futile: Flags
    blocked: Flags
    guards: tuple[Guard, ...]
    winner: NDArray[np.intp]
    """The best arm that may ship, counting the control as 0; 0 where there is none."""
    finished: Flags


def judge(
    design: Design, looks: Looks, primary: Comparison, guardrails: Sequence[Comparison] = ()
) -> Judgement:
    """Decide at the latest of the looks."""
    visitors, arms = looks.visitors[-1], primary.effect.shape[-1]
    levels = np.array([level_of(design.boundaries(looks, rivals)[-1]) for rivals in range(arms, 0, -1)])
    level = holm_levels(np.where(primary.steady, primary.p, np.nan), levels)
    decided = primary.steady & (primary.p < level)
    better, worse = decided & (primary.score > 0), decided & (primary.score < 0)
    futile = primary.steady & ~decided & _is_futile(design, visitors, primary, level, arms)

    guards = tuple(guard_of(design, visitors, guardrail, len(guardrails)) for guardrail in guardrails)
    blocked = np.zeros_like(better)
    for guard in guards:
        blocked |= guard.harmed
    may_ship = better & ~blocked
    gain = np.where(may_ship, primary.direction * primary.effect, -np.inf)
    winner = np.where(may_ship.any(-1), gain.argmax(-1) + 1, 0)
    finished = (winner > 0) | (worse | futile | blocked).all(-1) | design.is_last(visitors)
    return Judgement(level, better, worse, futile, blocked, guards, winner, finished)


def holm_levels(p: Floats, levels: Floats) -> Floats:
    """The level that each p-value meets in Holm's step-down, given the level of each step.

    statsmodels' Holm divides one alpha. A spending boundary for half the alpha is not half the level.
    """
    order = np.argsort(p, axis=-1)
    passed = np.logical_and.accumulate(np.take_along_axis(p, order, -1) < levels, axis=-1)
    step = np.minimum(np.argsort(order, axis=-1), passed.sum(-1, keepdims=True))
    return np.asarray(levels[step])


def _is_futile(design: Design, visitors: float, primary: Comparison, level: Floats, arms: int) -> Flags:
    """The boundaries assume that nobody stops for futility, so ignoring it costs no validity."""
    futile = np.zeros(level.shape, dtype=bool)
    if design.smallest_lift is not None:
        futile |= primary.gain_interval(level)[1] < design.smallest_lift
    if design.method == "spending" and design.planned and not design.is_last(visitors):
        done, bar = visitors / design.planned, boundary_of(design.alpha / arms)
        # The chance of winning in the end, if the rest of the test shows the lift that it was sized for.
        expected = primary.score * np.sqrt(done) + (bar + ndtri(POWER)) * (1 - done)
        futile |= ndtr((expected - bar) / np.sqrt(1 - done)) < FUTILE_BELOW
    return futile


def guard_of(design: Design, visitors: float, guardrail: Comparison, guardrails: int) -> Guard:
    level = float(level_of(design.sequence(visitors, design.alpha / guardrails)))
    harmed = guardrail.steady & (guardrail.p < level) & (guardrail.score < 0)
    safe = guardrail.steady & ~harmed & (guardrail.gain_interval(level)[0] > -design.guardrail_margin)
    return Guard(level, harmed, safe)
