"""Taking each running test's planned looks, and acting on what they show."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.events.rollups import refreshed
from copylift.experiments import lifecycle, registry
from copylift.experiments.readout import read_out_within
from copylift.experiments.registry import Experiment
from copylift.experiments.report import Readout, Verdict
from copylift.jobs.notices import tell
from copylift.loop.pauses import begin_pause
from copylift.loop.pulse import check_pulse
from copylift.loop.restoring import ships_since
from copylift.loop.round import open_round, round_key
from copylift.store.database import take_turn
from copylift.store.schema.loop import taken_looks
from copylift.store.workspace import Workspace


@dataclass(frozen=True)
class Watched:
    verdicts: dict[str, Verdict]
    data_faults: list[str]


def watch(workspace: Workspace) -> Watched:
    with workspace.engine.connect() as connection:
        running = registry.find(connection, "running")
    verdicts, failures = {}, []
    for experiment in running:
        workspace.progress(f"Looking at {experiment.key}", 0, None)
        try:
            verdicts[experiment.key] = take_look(workspace, experiment.key, workspace.now()).verdict
        except Exception as error:  # the other tests must still be guarded
            failures.append(error)
    faults = check_pulse(workspace)
    if failures:
        raise failures[0]
    return Watched(verdicts, faults)


def take_look(workspace: Workspace, key: str, now: datetime) -> Readout:
    """Late events can move a look's figures after it is due, so each look is acted on only once."""
    with refreshed(workspace) as connection:
        take_turn(connection, lifecycle.TURN)  # before the cohorts, as a decision takes them
        readout = read_out_within(connection, key, now)
        experiment = registry.get(connection, key)
        if experiment.status != "running":
            return readout
        if readout.verdict == "withheld":
            # A broken arm often skews the split too. Stopping is safe on doubtful data; a rollback is not.
            if readout.harms and not experiment.plan.holdout:
                return _stop_for_harm(connection, experiment, readout, now)
            check = next(finding.check for finding in readout.health if finding.withholds)
            tell(connection, "data", f"{key} {check}", f"The test {key} has no verdict", readout.sentence)
            return readout
        is_new = _record(connection, experiment, readout, now)
        if readout.harms and (is_new or not readout.looks):  # a fixed-size test has guardrails, but no looks
            return _stop_for_harm(connection, experiment, readout, now)
        if is_new and readout.verdict != "wait":
            _conclude(connection, experiment, readout, now)
        return readout


def _record(connection: sa.Connection, experiment: Experiment, readout: Readout, now: datetime) -> bool:
    if not readout.looks:
        return False
    look, own = readout.looks[-1], {"experiment_id": experiment.experiment_id}
    most = connection.scalar(sa.select(sa.func.max(taken_looks.c.visitors)).filter_by(**own))
    if most and experiment.design.is_last(most):
        return False
    entry = insert(taken_looks).values(
        day=look.day, visitors=look.visitors, verdict=readout.verdict, taken_at=now, **own
    )
    if experiment.design.is_last(look.visitors):  # late visitors may turn an earlier look into the last
        taken = {name: entry.excluded[name] for name in ("visitors", "verdict", "taken_at")}
        return bool(
            connection.execute(entry.on_conflict_do_update(taken_looks.primary_key, set_=taken)).rowcount
        )
    return bool(connection.execute(entry.on_conflict_do_nothing()).rowcount)


def _is_of_round(connection: sa.Connection, key: str) -> bool:
    return (number := open_round(connection)) is not None and round_key(number) == key


def _conclude(connection: sa.Connection, experiment: Experiment, readout: Readout, now: datetime) -> None:
    """A round's test ends here. Any other is its owner's to end."""
    key = experiment.key
    if _is_of_round(connection, key):
        lifecycle.stop(connection, key, at=now)
        if readout.verdict == "ship":  # the round tells of that, as it knows whether a person must approve
            return
        lifecycle.discard(connection, key, readout)
    tell_verdict(connection, readout)


def tell_verdict(connection: sa.Connection, readout: Readout) -> None:
    key = readout.key
    tell(connection, "verdict", f"{key} {readout.verdict}", f"The test {key} has a verdict", readout.sentence)


def _stop_for_harm(
    connection: sa.Connection, experiment: Experiment, readout: Readout, now: datetime
) -> Readout:
    key, shown = experiment.key, " ".join(readout.harms)
    done = "Its visitors see the earlier copy again."
    if experiment.plan.holdout:
        done = _undo_ships(connection, experiment, readout, now)
    lifecycle.stop(connection, key, at=now)
    registry.record(connection, experiment.experiment_id, "harm", shown=readout.harms)
    if readout.verdict == "wait":
        readout = replace(readout, verdict="keep", sentence=f"Keep {experiment.plan.arm_names[0]}. {shown}")
    elif readout.verdict == "withheld":
        done += f" Its data have a fault as well, which may be the cause. {readout.sentence}"
    if _is_of_round(connection, key):
        lifecycle.discard(connection, key, readout)
    tell(connection, "harm", key, f"The test {key} did harm", f"{shown} It was stopped. {done}")
    return readout


def _undo_ships(connection: sa.Connection, holdout: Experiment, readout: Readout, now: datetime) -> str:
    """A holdout cannot tell which ship did the harm, so it undoes all that its look has measured."""
    counted_until = (
        readout.looks[-1].day + timedelta(days=readout.window_days) if readout.looks else now.date()
    )
    measured = [
        test
        for test in ships_since(connection, holdout.phases[0].started_at)
        if test.stopped_at and test.stopped_at.date() <= counted_until
    ]
    if not measured:
        return "It had measured no shipped copy, so this is chance or a fault in the tracking."
    begin_pause(connection, "harm", f"The holdout {holdout.key} showed that what had shipped did harm.", now)
    if any(test.status == "rolled_back" for test in measured):
        return (
            "The loop is paused. The cause may be copy that is already rolled back, so the rest stays live."
        )
    undone = (lifecycle.rollback(connection, test.key).key for test in measured)
    return f"The loop is paused, and these were rolled back: {', '.join(undone)}."
