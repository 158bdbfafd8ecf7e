"""How many visitors and days a plan needs, from the shop's own history."""

import math
from dataclasses import dataclass

import numpy as np

from copylift.errors import InputError, NotReadyError
from copylift.experiments.history import History
from copylift.experiments.plan import Plan
from copylift.experiments.wording import metric_name
from copylift.stats.deciding import POWER
from copylift.stats.effects import compare
from copylift.stats.moments import Moments
from copylift.stats.stopping import needed_score

USUAL_DAYS = 28
LONGEST_DAYS = 180
PACE_DAYS = 7
TABLE_DAYS = (7, 14, 28, 56)


@dataclass(frozen=True)
class Outlook:
    days: int
    visitors: int
    lift: float


@dataclass(frozen=True)
class Power:
    metric: str
    baseline: float
    power: float
    lift: float
    """The smallest lift that the test finds with that power."""
    visitors: int
    days: int | None
    """Until the last visitor's window has closed; None if nobody new arrives."""
    can_finish: bool
    history_days: int
    outlooks: list[Outlook]
    sentence: str


@dataclass(frozen=True)
class Demand:
    """All that sizing needs of a history, which is small enough to keep."""

    baseline: float
    spread: float
    """One visitor's variance, over the square of the mean."""
    daily: list[int]
    days: int
    window_days: int


def size(plan: Plan, history: History, power: float = POWER) -> Power:
    """For the plan's visitors, or else its smallest lift, or else four weeks of traffic."""
    return size_for(plan, measure_demand(plan, history), power, history.share_left)


def measure_demand(plan: Plan, history: History) -> Demand:
    everyone = Moments.of(history.rows)
    same = compare(Moments.stack([everyone, everyone]).reshape(1, 2))
    if not (same.steady[0] and np.isfinite(same.lift[0])):
        raise NotReadyError(
            f"The shop's history has not enough data on {metric_name(plan.primary)} to size a test: "
            f"{len(history.ids):,} visitors in {history.days} days. Import more events."
        )
    spread = float(same.control_variance[0] * everyone.count / same.baseline[0] ** 2)
    return Demand(float(same.control[0]), spread, history.daily.tolist(), history.days, history.window_days)


def size_for(plan: Plan, history: Demand, power: float = POWER, share_left: float = 1) -> Power:
    if not 0.5 <= power <= 0.99:
        raise InputError(f"The power is {power:g}. Give a chance between 0.5 and 0.99, such as 0.8.")
    score = needed_score(plan.method or "spending", plan.alpha, power, len(plan.arms) - 1)
    for_unit_lift = float(score**2 * history.spread * (1 / plan.shares[0] + 1 / min(plan.shares[1:])))

    # Many of the first days' visitors are regulars, who enter once. The last days show the lasting pace.
    reach = plan.reach * share_left
    entered = np.cumsum(history.daily) * reach
    pace = float(np.mean(history.daily[max(history.days // 2, history.days - PACE_DAYS) :]) * reach)

    def visitors_in(days: int) -> int:
        return max(int(entered[min(days, history.days) - 1] + pace * max(days - history.days, 0)), 1)

    if plan.visitors or not plan.smallest_lift:
        visitors = plan.visitors or visitors_in(USUAL_DAYS)
    else:
        visitors = math.ceil(for_unit_lift / plan.smallest_lift**2)
    days: int | None
    if visitors <= entered[-1]:
        days = int(np.searchsorted(entered, visitors)) + 1 + plan.window_days
    else:
        days = history.days + math.ceil((visitors - entered[-1]) / pace) + plan.window_days if pace else None

    lift, can_finish = math.sqrt(for_unit_lift / visitors), days is not None and days <= LONGEST_DAYS
    outlooks = [
        Outlook(span + plan.window_days, visitors_in(span), math.sqrt(for_unit_lift / visitors_in(span)))
        for span in TABLE_DAYS
    ]
    sentence = (
        f"Finding a lift of {lift:.1%} in {metric_name(plan.primary)} with {power:.0%} power "
        f"takes {visitors:,} visitors"
    )
    if can_finish:
        sentence += f": about {days} days, with the last visitors' {plan.window_days}-day window."
    else:
        sentence += (
            f". This test cannot finish: it would need {f'{days:,} days' if days else 'new visitors'}. "
            f"In {outlooks[-1].days} days it could find {outlooks[-1].lift:.1%}. "
            "Test a bolder change, more products or more of the traffic."
        )
    if plan.smallest_lift and lift > 1.01 * plan.smallest_lift:
        sentence += f" The plan's visitors are too few for its smallest lift of {plan.smallest_lift:.1%}."
    if history.window_days < plan.window_days:
        sentence += f" The history is short, so this rests on a {history.window_days}-day window."
    baseline = history.baseline
    return Power(
        plan.primary, baseline, power, lift, visitors, days, can_finish, history.days, outlooks, sentence
    )
