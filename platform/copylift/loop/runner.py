"""Advancing the loop: each step of the open round that has no record yet, until one must wait."""

from collections.abc import Callable
from datetime import datetime

import sqlalchemy as sa

from copylift.loop import challenging, deciding, drafting, exploring, learning, reviewing
from copylift.loop.control import alone
from copylift.loop.round import Round, Step, Wait
from copylift.loop.standing import Standing, holding_up, read_standing
from copylift.store.models import find_model
from copylift.store.schema.loop import rounds
from copylift.store.workspace import Workspace
from copylift.writing.training import train_first_writer

STEPS: dict[Step, Callable[[Round], Wait | None]] = {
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


def advance(workspace: Workspace, now: datetime | None = None) -> Standing:
    """Take the open round, or a new one, as far as it can go. `now` is for replays."""

    def standing() -> Standing:
        with workspace.engine.connect() as connection:
            return read_standing(connection, now or workspace.now())

    with alone(workspace):
        if (at := standing()).step is None and not holding_up(None, at.pauses):
            _begin_round(workspace, at.round + 1)
        while (at := standing()).step and not holding_up(at.step, at.pauses):
            this = Round(workspace, at.round, now or workspace.now())
            if wait := STEPS[at.step](this):
                this.wait(wait)
                return standing()
        return at


def _begin_round(workspace: Workspace, number: int) -> None:
    """Only once there is a writer, so that a failure to get one leaves no round behind."""
    with workspace.engine.connect() as connection:
        has_writer = find_model(connection, "writer") is not None
    if not has_writer:
        train_first_writer(workspace)
    with workspace.engine.begin() as connection:
        connection.execute(sa.insert(rounds).values(round=number))
