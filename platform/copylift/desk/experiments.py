"""Tests as a list, and the steps that a person takes with one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from copylift.desk import work
from copylift.desk.session import Desk, unchanged
from copylift.experiments import decisions, lifecycle, registry
from copylift.experiments.plan import Plan
from copylift.experiments.registry import Experiment
from copylift.loop import control
from copylift.loop.deciding import HOLDOUT, holdout_plan
from copylift.loop.round import open_round, round_key
from copylift.store.database import take_turn
from copylift.store.schema.experiments import experiment_log, experiments

OPEN = ("running", "stopped")
HOLDOUT_SHARE = 0.1


@dataclass(frozen=True)
class Seen:
    """A test as a person saw it. A step on it is refused if it has changed since."""

    experiment: Experiment
    revision: int
    decided_at: datetime | None

    @property
    def key(self) -> str:
        return self.experiment.key


def find_tests(desk: Desk, words: str = "") -> list[Seen]:
    """Those whose key, hypothesis or status has all the words. Open ones come first, and then the newest."""
    with desk.workspace.engine.connect() as connection:
        revisions, found = _revisions(connection), registry.find(connection)
        decided = dict(connection.execute(sa.select(experiments.c.key, experiments.c.decided_at)).all())

    def matches(one: Experiment) -> bool:
        about = f"{one.key} {one.plan.hypothesis} {one.status}".casefold()
        return all(word in about for word in words.casefold().split())

    found.sort(key=lambda one: (one.status not in (*OPEN, "draft"), one.plan.holdout, -one.experiment_id))
    return [Seen(one, revisions.get(one.experiment_id, 0), decided[one.key]) for one in found if matches(one)]


def _revisions(connection: sa.Connection) -> dict[int, int]:
    log = experiment_log.c
    query = sa.select(log.experiment_id, sa.func.max(log.entry_id)).group_by(log.experiment_id)
    return dict(connection.execute(query).all())


def read_history(desk: Desk, key: str) -> list[registry.LogEntry]:
    with desk.workspace.engine.connect() as connection:
        return registry.read_log(connection, key)


@contextmanager
def _stepping(
    desk: Desk, test: Seen, action: str, *, hold: bool = True, **detail: Any
) -> Iterator[sa.Connection]:
    """Without `hold`, the step takes the tests' turn by itself, in another transaction."""
    with desk.acting("editor", action, f"test {test.key}", **detail) as connection:
        if hold:
            take_turn(connection, lifecycle.TURN)
        unchanged(test.revision, _revisions(connection).get(test.experiment.experiment_id), "this test")
        yield connection


def start(desk: Desk, test: Seen) -> None:
    with _stepping(desk, test, "started") as connection:
        begin(desk, connection, test.experiment.plan)


def begin(desk: Desk, connection: sa.Connection, plan: Plan, at: datetime | None = None) -> None:
    """Sizing a plan reads weeks of events, so the worker starts a test that has no size yet."""
    if plan.visitors or plan.method == "sequence":
        lifecycle.start(connection, plan.key, at)
    else:
        work.hand_over(desk, connection, "start_test", {"key": plan.key, "at": at})


def ramp(desk: Desk, test: Seen, coverage: float) -> None:
    with _stepping(desk, test, "ramped", coverage=coverage) as connection:
        lifecycle.ramp(connection, test.key, coverage)


def stop(desk: Desk, test: Seen) -> None:
    with _stepping(desk, test, "stopped") as connection:
        lifecycle.stop(connection, test.key)


def ship(desk: Desk, test: Seen, arm: str, *, overrule: bool = False) -> None:
    """The verdict is read once more, and must still name this arm. Only an admin may overrule it."""
    with _stepping(desk, test, "shipped", hold=False, arm=arm, overruled=overrule) as connection:
        desk.require(connection, "admin" if overrule else "editor")
        if not overrule and (number := open_round(connection)) and test.key == round_key(number):
            control.approve(desk.signed)
        else:
            decisions.ship(desk.signed, test.key, arm, force=overrule)


def discard(desk: Desk, test: Seen) -> None:
    is_draft = test.experiment.status == "draft"
    with _stepping(desk, test, "discarded", hold=is_draft) as connection:
        if is_draft:
            lifecycle.discard(connection, test.key)
        else:
            decisions.discard(desk.signed, test.key)


def roll_back(desk: Desk, test: Seen) -> None:
    with _stepping(desk, test, "rolled back") as connection:
        lifecycle.rollback(connection, test.key)


def start_holdout(desk: Desk) -> None:
    with desk.acting("editor", "started", "a holdout") as connection:
        settings, earlier = (
            desk.workspace.settings,
            sum(one.plan.holdout for one in registry.find(connection)),
        )
        key = f"{HOLDOUT}-{earlier + 1}" if earlier else HOLDOUT
        plan = holdout_plan(settings, key, settings.holdout_share or HOLDOUT_SHARE)
        lifecycle.create(connection, plan)
        lifecycle.start(connection, plan.key)
