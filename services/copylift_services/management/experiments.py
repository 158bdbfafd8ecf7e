"""Routes for plans and readouts."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import fastapi
from pydantic import BaseModel, ConfigDict, Field

from copylift.errors import InputError
from copylift.events.rollups import refreshed
from copylift.experiments import decisions, lifecycle, registry
from copylift.experiments.history import recent_history
from copylift.experiments.plan import Plan
from copylift.experiments.power import Power, size
from copylift.experiments.readout import read_out
from copylift.experiments.registry import LogEntry, Phase, Status
from copylift.experiments.report import Readout
from copylift.store.workspace import Workspace
from copylift_services.api.http import Refusal
from copylift_services.management.context import Body, Opened, Word, router

routes = router("/v1/experiments", "Experiments")


class Experiment(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    key: str
    experiment_id: int
    plan: Plan
    status: Status
    planned_visitors: int | None
    phases: list[Phase]
    started_at: datetime | None
    stopped_at: datetime | None
    shipped_arm: str | None


class When(Body):
    at: datetime | None = Field(None, description="When it happened, if not now. Without a zone, the shop's.")


class Ramp(When):
    coverage: float = Field(gt=0, le=1)


class Shipment(Body):
    arm: Word | None = Field(None, description="By default, the winner.")
    force: bool = Field(False, description="Overrule the verdict.")


def _known(workspace: Opened, key: str) -> registry.Experiment:
    try:
        return _step(workspace, registry.get, key)
    except InputError as error:
        raise Refusal(404, "not_found", str(error), "key") from None


def _step(
    workspace: Workspace, action: Callable[..., registry.Experiment], *more: Any
) -> registry.Experiment:
    with workspace.engine.begin() as connection:
        return action(connection, *more)


Known = Annotated[registry.Experiment, fastapi.Depends(_known)]
PlanBody = Annotated[Plan, fastapi.Body(examples=[{"key": "note", "arms": [{"name": "a"}, {"name": "b"}]}])]
ONE = "/{key:path}"  # a key may hold slashes


@routes.get("", response_model=list[Experiment])
def list_experiments(workspace: Opened, status: Status | None = None) -> Any:
    """Every test, oldest first."""
    with workspace.engine.connect() as connection:
        return registry.find(connection, *([status] if status else []))


@routes.post("", response_model=Experiment, status_code=201)
def create_experiment(workspace: Opened, plan: PlanBody) -> Any:
    """Store a plan as a draft. Its fields are those of a plan file, and an arm may be just a name."""
    return _step(workspace, lifecycle.create, plan)


@routes.get(ONE + "/readout")
def read_readout(workspace: Opened, known: Known) -> Readout:
    """The verdict, with the results and the health of the data. It counts every acknowledged event."""
    return read_out(workspace, known.key)


@routes.get(ONE + "/log")
def read_log(workspace: Opened, known: Known) -> list[LogEntry]:
    """Every change to a test, and who made it."""
    with workspace.engine.connect() as connection:
        return registry.read_log(connection, known.key)


@routes.get(ONE + "/power")
def read_power(
    workspace: Opened,
    known: Known,
    lift: Annotated[
        float | None, fastapi.Query(gt=0, lt=1, description="The smallest worth finding.")
    ] = None,
    power: Annotated[float, fastapi.Query(ge=0.5, le=0.99)] = 0.8,
) -> Power:
    """The visitors and days that a test needs, from the shop's history."""
    plan = known.plan if lift is None else known.plan.changed(smallest_lift=lift, visitors=None)
    return size(plan, recent_history(workspace, plan), power)


@routes.get(ONE, response_model=Experiment)
def read_experiment(known: Known) -> Any:
    """A test's plan and status."""
    return known


@routes.put(ONE, response_model=Experiment)
def update_experiment(workspace: Opened, known: Known, plan: PlanBody) -> Any:
    """Replace the plan. What would invalidate a running test is refused, or opens a new phase."""
    if plan.key != known.key:
        raise Refusal(400, "invalid_request", f"The plan's key must stay {known.key!r}.", "key")
    return _step(workspace, lifecycle.update, plan)


@routes.post(ONE + "/start", response_model=Experiment)
def start_experiment(workspace: Opened, known: Known, when: When | None = None) -> Any:
    """Start a draft, and fix its size."""
    with refreshed(workspace) as connection:
        return lifecycle.start(connection, known.key, when.at if when else None)


@routes.post(ONE + "/ramp", response_model=Experiment)
def ramp_experiment(workspace: Opened, known: Known, ramp: Ramp) -> Any:
    """Change the share of visitors that a test takes. Raising it moves nobody."""
    return _step(workspace, lifecycle.ramp, known.key, ramp.coverage, ramp.at)


@routes.post(ONE + "/stop", response_model=Experiment)
def stop_experiment(workspace: Opened, known: Known, when: When | None = None) -> Any:
    """Stop a test. Its visitors see the live copy again."""
    return _step(workspace, lifecycle.stop, known.key, when.at if when else None)


@routes.post(ONE + "/ship", response_model=Experiment)
def ship_experiment(workspace: Opened, known: Known, shipment: Shipment | None = None) -> Any:
    """End a test, and make its winner's copy live."""
    return decisions.ship(workspace, known.key, **dict(shipment or {}))


@routes.post(ONE + "/discard", response_model=Experiment)
def discard_experiment(workspace: Opened, known: Known) -> Any:
    """End a test, and keep the control."""
    return decisions.discard(workspace, known.key)


@routes.post(ONE + "/rollback", response_model=Experiment)
def roll_back_experiment(workspace: Opened, known: Known) -> Any:
    """Put back the copy that a shipped test replaced."""
    return _step(workspace, lifecycle.rollback, known.key)
