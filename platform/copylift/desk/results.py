"""A test's readout, and what a page draws from it."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from copylift.desk.experiments import Seen
from copylift.desk.session import Desk
from copylift.experiments.readout import read_out, read_out_within
from copylift.experiments.registry import Experiment
from copylift.experiments.report import Money, Readout
from copylift.experiments.results import Result
from copylift.store.schema.experiments import experiments
from copylift.store.workspace import Workspace


@dataclass(frozen=True)
class Step:
    """One look. The lift is above `upper` just when its interval is above zero, and likewise below."""

    day: date
    visitors: int
    lift: float
    low: float
    high: float
    upper: float
    lower: float


def read_result(desk: Desk, test: Seen) -> Readout:
    """Never one from before the test's last step, however long the new one takes."""
    return desk.recent(_read_out, test.key, test.revision)


def shipped_or_leading(test: Experiment, readout: Readout) -> tuple[Result | None, Money | None]:
    """The primary metric and the money of the arm that shipped, which need not be the verdict's."""
    if (arm := test.shipped_arm) is None:
        return leading(readout), readout.money
    money = readout.money if readout.money and readout.money.arm == arm else None
    return next((result for result in readout.results if result.arm == arm), None), money


def _read_out(workspace: Workspace, key: str, revision: int) -> Readout:
    """A draft and a decided test need no fresh rollups, and so do not wait for an import."""
    with workspace.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        settled = experiments.c.readout.is_not(None) | experiments.c.started_at.is_(None)
        if connection.scalar(sa.select(settled).where(experiments.c.key == key)):
            return read_out_within(connection, key)
    return read_out(workspace, key)


def leading(readout: Readout) -> Result | None:
    """The primary metric of the arm that the verdict speaks of."""
    arm = readout.winner or (readout.money and readout.money.arm)
    return next((result for result in readout.results if arm in (None, result.arm)), None)


def reported_lift(readout: Readout, result: Result) -> float | None:
    """The winner's is corrected for stopping on a high, as in the verdict."""
    corrected = readout.corrected_lift is not None and result is leading(readout)
    return readout.corrected_lift if corrected else result.lift


def steps(readout: Readout, arm: str) -> list[Step]:
    found = []
    for look in readout.looks:
        if (lift := look.lifts[arm]) is not None and (ends := look.lift_intervals[arm]):
            found.append(Step(look.day, look.visitors, lift, *ends, lift - ends[0], lift - ends[1]))
    return found
