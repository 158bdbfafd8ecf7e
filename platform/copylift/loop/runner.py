"""Advancing the loop: each step of the open round that has no record yet, until one must wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from copylift.errors import NotReadyError
from copylift.experiments import lifecycle, registry
from copylift.loop import challenging, deciding, drafting, exploring, learning, reviewing
from copylift.loop.round import Outcome, Round, Step
from copylift.serving.exploration import end_exploration
from copylift.store.database import lock_key
from copylift.store.models import find_model
from copylift.store.schema.loop import rounds
from copylift.store.workspace import Workspace
from copylift.writing.training import train_first_writer

STEPS: dict[Step, Callable[[Round], str | None]] = {
    "write": drafting.write,
    "check": drafting.check_drafts,
    "review": reviewing.review,
    "explore": exploring.explore,
    "gather": exploring.gather,
    "learn": learning.learn,
    "select": learning.select,
    "tune": challenging.tune,
    "challenge": challenging.challenge,
    "confirm": challenging.confirm,
    "test": deciding.start_test,
    "decide": deciding.decide,
}
"""A step either records itself as finished, or returns what it waits for."""


@dataclass(frozen=True)
class Standing:
    round: int
    step: Step | None
    waiting_for: str | None
    outcome: Outcome | None


def advance(workspace: Workspace, now: datetime | None = None) -> Standing:
    """Take the open round, or a new one, as far as it can go. `now` is for replays and simulations."""
    with _alone(workspace):
        number = _open_round(workspace) or _begin_round(workspace)
        for step, take in STEPS.items():
            this = Round(workspace, number, now or datetime.now(UTC))
            if step not in this.records() and (waiting_for := take(this)):
                return Standing(number, step, waiting_for, None)
            with workspace.engine.connect() as connection:
                if outcome := connection.scalar(sa.select(rounds.c.outcome).filter_by(round=number)):
                    break
        return Standing(number, None, None, outcome)


def abandon(workspace: Workspace) -> int:
    """End the open round, with its exploration and its test, and leave the live copy as it is."""
    with _alone(workspace), workspace.engine.begin() as connection:
        if (number := _open_round(workspace)) is None:
            raise NotReadyError("No round is open.")
        this = Round(workspace, number, datetime.now(UTC))
        end_exploration(connection, this.key, this.now)
        if "test" in this.records() and registry.get(connection, this.key).status in ("running", "stopped"):
            lifecycle.discard(connection, this.key)
        this.end(connection, "abandoned")
    return number


def _open_round(workspace: Workspace) -> int | None:
    with workspace.engine.connect() as connection:
        number: int | None = connection.scalar(sa.select(rounds.c.round).filter_by(outcome=None))
    return number


def _begin_round(workspace: Workspace) -> int:
    """Only once there is a writer, so that a failure to get one leaves no round behind."""
    with workspace.engine.connect() as connection:
        has_writer = find_model(connection, "writer") is not None
    if not has_writer:
        train_first_writer(workspace)
    following = sa.select(sa.func.coalesce(sa.func.max(rounds.c.round), 0) + 1).scalar_subquery()
    with workspace.engine.begin() as connection:
        number: int = connection.execute(
            rounds.insert().values(round=following).returning(rounds.c.round)
        ).scalar_one()
    return number


@contextmanager
def _alone(workspace: Workspace) -> Iterator[None]:
    with workspace.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(lock_key("loop")))):
            raise NotReadyError("Another run is advancing this loop. Try again when it has finished.")
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(lock_key("loop"))))
