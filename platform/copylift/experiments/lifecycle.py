"""Draft, running, stopped, then shipped or discarded. Each step is logged, in the caller's transaction."""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from copylift.errors import InputError, NotReadyError
from copylift.events.shop import read_shop
from copylift.experiments import registry, scope, shipping
from copylift.experiments.cohorts import Cohorts
from copylift.experiments.history import read_history
from copylift.experiments.plan import Plan, suggestion
from copylift.experiments.power import size
from copylift.experiments.registry import Experiment, Status
from copylift.experiments.report import Readout
from copylift.store.database import take_turn
from copylift.store.schema.experiments import experiment_phases, experiments

TURN = "experiments"
CLOCK_SLACK = timedelta(minutes=5)
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
LEAST_HISTORY_DAYS = 7
MAY_CHANGE_WHILE_RUNNING = {"hypothesis", "secondary", "segments", "prior_sd", "weights", "coverage"}


def create(connection: sa.Connection, plan: Plan) -> Experiment:
    take_turn(connection, TURN)
    if connection.scalar(sa.select(experiments.c.key).where(experiments.c.key == plan.key)):
        raise InputError(
            f"The key {plan.key!r} is taken. Choose another, or use `copylift experiment update`."
        )
    plan = scope.with_field(connection, plan)
    entry = experiments.insert().values(
        key=plan.key, plan=plan.model_dump(mode="json"), status="draft", planned_visitors=plan.visitors
    )
    experiment_id = connection.execute(entry.returning(experiments.c.experiment_id)).scalar_one()
    registry.record(connection, experiment_id, "create", plan=plan.model_dump(exclude_defaults=True))
    return registry.get(connection, plan.key)


def start(connection: sa.Connection, key: str, at: datetime | None = None) -> Experiment:
    """A plan without a size is sized now, from the history before `at`, or else is open-ended."""
    experiment = _take(connection, key, "start", "draft")
    plan, at = experiment.plan, _moment(connection, at)
    scope.freeze_products(connection, experiment)
    scope.check_apart(connection, experiment, registry.find(connection, "running"))
    planned, sizing = _size(connection, plan, at)
    _open_phase(connection, experiment, plan, at)
    registry.record(connection, experiment.experiment_id, "start", at=at, visitors=planned, sizing=sizing)
    return _set(connection, experiment, status="running", started_at=at, planned_visitors=planned)


def _size(connection: sa.Connection, plan: Plan, at: datetime) -> tuple[int | None, str]:
    if plan.visitors:
        return plan.visitors, f"It is planned for {plan.visitors:,} visitors."
    if plan.method == "sequence" or (plan.holdout and not plan.method):
        return None, "It is open-ended."
    try:
        history = read_history(connection, plan, at)
        if history.days < LEAST_HISTORY_DAYS:
            raise NotReadyError("The shop's history is too short to size it.")
        power = size(plan, history)
    except NotReadyError:
        if plan.method:
            raise InputError(
                f"The {plan.method} method needs a size, and the shop has too little history to give one. "
                "Set `visitors` in the plan, or remove `method`."
            ) from None
        return None, "It is open-ended, since the shop has too little history to size it from."
    return power.visitors, power.sentence


def update(connection: sa.Connection, plan: Plan, at: datetime | None = None) -> Experiment:
    """A draft may change freely. In a running test, new weights or a lower coverage open a new phase."""
    experiment = _take(connection, plan.key, "change", "draft", "running")
    plan = scope.with_field(connection, plan)
    old, new = experiment.plan.model_dump(mode="json"), plan.model_dump(mode="json")
    changed = {name: {"from": old[name], "to": value} for name, value in new.items() if value != old[name]}
    if not changed:
        return experiment
    if experiment.status == "draft":
        registry.record(connection, experiment.experiment_id, "update", **changed)
        return _set(connection, experiment, plan=new, planned_visitors=plan.visitors)
    _check_change(experiment.plan, plan, set(changed))
    last_ramp = registry.read_coverages(connection, experiment)[-1][0]
    at = _moment(connection, at, after=max(experiment.phases[-1].started_at, last_ramp))
    _change_phase(connection, experiment, plan, at)
    if (planned := _resized(experiment, plan, at)) != experiment.planned_visitors:
        changed["visitors"] = {"from": experiment.planned_visitors, "to": planned}
    registry.record(connection, experiment.experiment_id, "update", at=at, **changed)
    return _set(connection, experiment, plan=new, planned_visitors=planned)


def _resized(experiment: Experiment, plan: Plan, at: datetime) -> int | None:
    """A size of four weeks' traffic follows the coverage, until a look can have spent some alpha."""
    planned, first_look = (
        experiment.planned_visitors,
        experiment.phases[0].started_at + timedelta(plan.window_days),
    )
    if planned is None or plan.visitors or plan.smallest_lift or at > first_look:
        return planned
    return max(round(planned * plan.coverage / experiment.plan.coverage), 1)


def ramp(connection: sa.Connection, key: str, coverage: float, at: datetime | None = None) -> Experiment:
    return update(
        connection, _take(connection, key, "ramp", "draft", "running").plan.changed(coverage=coverage), at
    )


def _check_change(old: Plan, new: Plan, changed: set[str]) -> None:
    if set(old.guardrails) <= set(new.guardrails):
        changed.discard("guardrails")
    if all(new.metrics.get(name) == old.metrics.get(name) for name in (old.primary, *old.guardrails)):
        changed.discard("metrics")
    if refused := changed - MAY_CHANGE_WHILE_RUNNING:
        raise InputError(
            f"Changing {', '.join(sorted(refused))} would invalidate the running test {old.key!r}. "
            "Stop it, and start one with a new key."
        )
    if old.holdout and changed & {"weights", "coverage"}:
        raise InputError("A running holdout keeps its visitors. Stop it, and start one with a new key.")


def _change_phase(connection: sa.Connection, experiment: Experiment, plan: Plan, at: datetime) -> None:
    phase = experiment.phases[-1]
    if plan.shares != phase.weights or plan.coverage < phase.coverage:
        _open_phase(connection, experiment, plan, at)
    else:
        connection.execute(
            experiment_phases.update()
            .where(experiment_phases.c.experiment_id == experiment.experiment_id)
            .where(experiment_phases.c.started_at == phase.started_at)
            .values(coverage=plan.coverage)
        )


def _open_phase(connection: sa.Connection, experiment: Experiment, plan: Plan, at: datetime) -> None:
    connection.execute(
        experiment_phases.insert().values(
            experiment_id=experiment.experiment_id, started_at=at, weights=plan.shares, coverage=plan.coverage
        )
    )


def stop(connection: sa.Connection, key: str, at: datetime | None = None) -> Experiment:
    experiment = _take(connection, key, "stop", "running")
    at = _moment(connection, at, after=experiment.phases[-1].started_at)
    registry.record(connection, experiment.experiment_id, "stop", at=at)
    return _set(connection, experiment, status="stopped", stopped_at=at)


def ship(connection: sa.Connection, key: str, arm: str, readout: Readout | None = None) -> Experiment:
    """Make the arm's copy live. The readout, if given, is kept as the test's last word."""
    experiment = _take(connection, key, "ship", "running", "stopped")
    plan = experiment.plan
    if plan.holdout:
        raise InputError(
            f"{key!r} is a holdout, which measures what has shipped. Stop or discard it instead."
        )
    if arm not in plan.arm_names:
        raise InputError(f"{key!r} has no arm {arm!r}.{suggestion(arm, plan.arm_names)}")
    copy_set = plan.arms[plan.arm_names.index(arm)].copy_set
    if copy_set:
        scope.check_images(connection, experiment)
    products = shipping.ship_copy(connection, experiment, copy_set) if copy_set else 0
    _decide(connection, experiment, readout, "ship", arm=arm, products=products)
    return _set(connection, experiment, status="shipped", shipped_arm=arm)


def discard(connection: sa.Connection, key: str, readout: Readout | None = None) -> Experiment:
    experiment = _take(connection, key, "discard", "draft", "running", "stopped")
    _decide(connection, experiment, readout if experiment.phases else None, "discard")
    return _set(connection, experiment, status="discarded")


def rollback(connection: sa.Connection, key: str) -> Experiment:
    experiment = _take(connection, key, "roll back", "shipped")
    products = shipping.restore_copy(connection, experiment)
    registry.record(connection, experiment.experiment_id, "rollback", products=products)
    return _set(connection, experiment, status="rolled_back")


def _decide(
    connection: sa.Connection, experiment: Experiment, readout: Readout | None, action: str, **detail: Any
) -> None:
    if experiment.status == "running":
        stop(connection, experiment.key)
    Cohorts(connection, experiment).clear()
    registry.record(
        connection, experiment.experiment_id, action, verdict=readout and readout.verdict, **detail
    )
    _set(connection, experiment, decided_at=datetime.now(UTC), readout=to_jsonable_python(readout))


def _take(connection: sa.Connection, key: str, action: str, *allowed: Status) -> Experiment:
    take_turn(connection, TURN)
    experiment = registry.get(connection, key)
    if experiment.status not in allowed:
        status = experiment.status.replace("_", " ")
        raise InputError(
            f"Cannot {action} {key!r}: its status is {status}, and must be {' or '.join(allowed)}."
        )
    return experiment


def _set(connection: sa.Connection, experiment: Experiment, **values: Any) -> Experiment:
    connection.execute(experiments.update().where(experiments.c.key == experiment.key).values(**values))
    return registry.get(connection, experiment.key)


def _moment(connection: sa.Connection, at: datetime | None, after: datetime | None = None) -> datetime:
    """Now by default. A time without a zone is in the shop's."""
    now = datetime.now(UTC)
    if at is None:
        return now if after is None else max(now, after + timedelta(microseconds=1))
    if at.tzinfo is None:
        at = at.replace(tzinfo=ZoneInfo(read_shop(connection).zone))
    if not EARLIEST <= at <= now + CLOCK_SLACK:
        raise InputError(f"{at.isoformat()} is not between 2000 and now. Give the time when it happened.")
    if after and at <= after:
        raise InputError(f"{at.isoformat()} is not after {after.isoformat()}, when the test last changed.")
    return at.astimezone(UTC)
