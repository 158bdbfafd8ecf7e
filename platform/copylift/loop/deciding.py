"""Stage 7: test the challenger against the live copy, and ship only a winner."""

from copylift.catalog.copy import read_copy
from copylift.errors import InputError
from copylift.experiments import lifecycle, registry
from copylift.experiments.plan import Arm, Plan
from copylift.experiments.readout import read_out
from copylift.loop.gathered import explored_since
from copylift.loop.round import Round


def start_test(this: Round) -> str | None:
    settings = this.workspace.settings
    plan = Plan(
        key=this.key,
        seed=f"{this.key} {settings.seed}",
        hypothesis="Descriptions chosen by uplift sell more for each view than the live ones.",
        arms=[Arm(name="live"), Arm(name="challenger", copy_set=this.key)],
        primary="revenue_per_view" if settings.target == "revenue" else "rpm",
        visitors=settings.test_visitors,
        window_days=settings.test_window_days,
        method=settings.test_method,
        fresh_since=explored_since(this.records()),
    )
    try:
        with this.workspace.engine.begin() as connection:
            lifecycle.create(connection, plan)
            lifecycle.start(connection, this.key, at=this.now)
            this.add_texts(connection, "control", read_copy(connection))
            this.finish(connection, "test", experiment=this.key, planned_visitors=settings.test_visitors)
    except InputError as obstacle:  # such as another test of the same products
        return f"The test cannot start yet. {obstacle}"
    return None


def decide(this: Round) -> str | None:
    this.workspace.progress("Reading the test", 0, None)
    readout = read_out(this.workspace, this.key, now=this.now)
    with this.workspace.engine.begin() as connection:
        # A person may have settled it already, with `copylift experiment`.
        if (status := registry.get(connection, this.key).status) in ("running", "stopped"):
            if readout.verdict in ("wait", "withheld"):
                return readout.sentence
            if status == "running":
                lifecycle.stop(connection, this.key, at=this.now)
            if readout.verdict == "ship":
                lifecycle.ship(connection, this.key, "challenger", readout)
            else:
                lifecycle.discard(connection, this.key, readout)
        this.finish(
            connection,
            "decide",
            verdict=readout.verdict,
            sentence=readout.sentence,
            lift=readout.results[0].lift if readout.corrected_lift is None else readout.corrected_lift,
            interval=readout.results[0].lift_interval,
            visitors=readout.visitors,
            srm_p=readout.srm_p,
            false_ship_rate=readout.false_ship_rate,
        )
        this.end(connection, "shipped" if registry.get(connection, this.key).status == "shipped" else "kept")
    return None
