"""Stage 7: test the challenger against the live copy, and ship only a winner that has been approved."""

import sqlalchemy as sa

from copylift.catalog.choices import choose, read_choice
from copylift.catalog.copy import read_copy
from copylift.errors import InputError
from copylift.experiments import lifecycle, registry
from copylift.experiments.plan import Arm, Plan
from copylift.experiments.report import Readout
from copylift.jobs.notices import tell
from copylift.loop.gathered import explored_since
from copylift.loop.round import Round, Wait
from copylift.loop.watching import take_look, tell_verdict
from copylift.settings import Settings
from copylift.store.database import take_turn

HOLDOUT = "holdout"


def set_automatic_shipping(connection: sa.Connection, on: bool, chosen_by: str) -> None:
    choose(connection, "automatic shipping", on, chosen_by)


def automatic_shipper(connection: sa.Connection) -> str | None:
    """Who chose that winners ship without approval, if anybody."""
    choice = read_choice(connection, "automatic shipping")
    return choice.chosen_by if choice and choice.value else None


def start_test(this: Round) -> Wait | None:
    settings = this.workspace.settings
    by_revenue = settings.target == "revenue"
    plan = Plan(
        key=this.key,
        seed=f"{this.key} {settings.seed}",
        hypothesis="Descriptions chosen by uplift sell more for each view than the live ones.",
        arms=[Arm(name="live"), Arm(name="challenger", copy_set=this.key)],
        primary="revenue_per_view" if by_revenue else "rpm",
        # Early looks at the primary metric are strict, so these are what stops a harmful test soon.
        guardrails=["revenue_per_visitor"] if by_revenue else ["revenue_per_visitor", "conversion"],
        visitors=settings.test_visitors,
        window_days=settings.test_window_days,
        method=settings.test_method,
        fresh_since=explored_since(this.records()),
    )
    try:
        with this.workspace.engine.begin() as connection:
            _start_holdout(connection, this)
            lifecycle.create(connection, plan)
            lifecycle.start(connection, this.key, at=this.now)
            this.add_texts(connection, "control", read_copy(connection))
            this.finish(connection, "test", experiment=this.key, planned_visitors=settings.test_visitors)
    except InputError as obstacle:  # such as another test of the same products
        return Wait(f"The test cannot start yet. {obstacle}")
    return None


def _start_holdout(connection: sa.Connection, this: Round) -> None:
    """With the first test that can have one. A shop that has had a holdout manages it by itself."""
    settings = this.workspace.settings
    take_turn(connection, lifecycle.TURN)
    others = registry.find(connection)
    if not settings.holdout_share or any(
        other.plan.holdout or other.key == HOLDOUT or (other.status == "running" and other.plan.tests_copy)
        for other in others
    ):
        return
    lifecycle.create(connection, holdout_plan(settings, HOLDOUT, settings.holdout_share))
    lifecycle.start(connection, HOLDOUT, at=this.now)


def holdout_plan(settings: Settings, key: str, share: float) -> Plan:
    return Plan(
        key=key,
        seed=f"{key} {settings.seed}",
        hypothesis="All that ships from now on sells more than the copy of today.",
        arms=[Arm(name="held_back"), Arm(name="shipped")],
        holdout=True,
        coverage=share,
        window_days=settings.test_window_days,
    )


def decide(this: Round) -> Wait | None:
    this.workspace.progress("Reading the test", 0, None)
    readout = take_look(this.workspace, this.key, this.now)
    with this.workspace.engine.begin() as connection:
        take_turn(connection, lifecycle.TURN)
        # A person may have settled it already, with `copylift experiment`.
        status = registry.get(connection, this.key).status
        if status in ("running", "stopped"):
            if status == "running" or readout.verdict in ("wait", "withheld"):
                unplanned = readout.verdict in ("ship", "keep")
                later = " Late events brought that about, so it waits for the next planned look."
                return Wait(readout.sentence + (later if unplanned else ""), readout.wait_until)
            if readout.verdict == "keep":
                lifecycle.discard(connection, this.key, readout)
                tell_verdict(connection, readout)
            elif wait := _ship(connection, this, readout):
                return wait
        this.finish(
            connection,
            "decide",
            verdict=readout.verdict,
            sentence=readout.sentence,
            lift=_lift(readout),
            interval=readout.results[0].lift_interval if readout.results else None,
            visitors=readout.visitors,
            srm_p=readout.srm_p,
            false_ship_rate=readout.false_ship_rate,
            harmed=bool(readout.harms),
        )
        this.end(connection, "shipped" if registry.get(connection, this.key).status == "shipped" else "kept")
    return None


def _lift(readout: Readout) -> float | None:
    if readout.corrected_lift is not None or not readout.results:
        return readout.corrected_lift
    return readout.results[0].lift


def _ship(connection: sa.Connection, this: Round, readout: Readout) -> Wait | None:
    if (chosen_by := automatic_shipper(connection)) is None:
        asked = f"{readout.sentence} It ships when a person approves it, with `copylift loop approve`."
        tell(connection, "verdict", f"{this.key} won", f"Round {this.number} has a winner to approve", asked)
        return Wait(asked)
    connection.execution_options(actor=f"automatic shipping, as {chosen_by} chose")
    lifecycle.ship(connection, this.key, "challenger", readout)
    tell(connection, "verdict", f"{this.key} shipped", f"Round {this.number} has shipped", readout.sentence)
    return None
