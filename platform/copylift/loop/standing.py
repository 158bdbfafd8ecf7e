"""Where the loop stands: its round, what that waits for, and until about when."""

from dataclasses import dataclass
from datetime import date, datetime

import sqlalchemy as sa

from copylift.experiments import registry
from copylift.experiments.wording import day_text
from copylift.jobs.notices import was_told
from copylift.loop.pauses import Pause, read_pauses
from copylift.loop.round import Outcome, Step, next_step, round_key
from copylift.store.schema.loop import rounds

LEARNING: tuple[Step, ...] = ("gather", "learn", "select", "tune", "challenge")


@dataclass(frozen=True)
class Standing:
    round: int
    """The latest, or 0 before the first."""
    step: Step | None
    waiting_for: str | None
    """None while a step is at work or is due, and once the round has ended."""
    outcome: Outcome | None
    until: date | None
    """An estimate. None where a person must act, or nothing tells the pace yet."""
    pauses: list[Pause]
    needs_approval: bool
    """Its test has a winner, which `control.approve` ships."""


def read_standing(connection: sa.Connection, now: datetime) -> Standing:
    """As the last run left it."""
    pauses = read_pauses(connection, now)
    latest = connection.execute(sa.select(rounds).order_by(rounds.c.round.desc()).limit(1)).first()
    number, outcome = (latest.round, latest.outcome) if latest else (0, None)
    step = next_step(connection, number) if latest and not outcome else None
    waiting_for, until = (latest.waiting_for, latest.waiting_until) if latest and step else (None, None)
    if holding := holding_up(step, pauses):
        waiting_for, until = _paused(holding), None
    needs_approval = step == "decide" and _has_won(connection, round_key(number))
    return Standing(number, step, waiting_for, outcome, until, pauses, needs_approval)


def holding_up(step: Step | None, pauses: list[Pause]) -> list[Pause]:
    return [pause for pause in pauses if step in LEARNING or not pause.only_learning]


def _paused(pauses: list[Pause]) -> str:
    reasons, since = " ".join(pause.reason for pause in pauses), day_text(pauses[0].since.date())
    if all(pause.only_learning for pause in pauses):
        return f"Learning is paused, since {since}, until traffic is as usual again. {reasons}"
    return f"The loop is paused, since {since}, until somebody runs `copylift loop resume`. {reasons}"


def _has_won(connection: sa.Connection, key: str) -> bool:
    return registry.get(connection, key).status == "stopped" and was_told(connection, "verdict", f"{key} won")
