"""Reading a test out: its verdict, results and health."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import TypeAdapter

from copylift.events import activity
from copylift.events.rollups import refreshed
from copylift.events.shop import read_shop
from copylift.experiments import breakdowns, health, registry, rollup
from copylift.experiments.cohorts import Cohorts
from copylift.experiments.evidence import Evidence
from copylift.experiments.harm import harms
from copylift.experiments.registry import Experiment
from copylift.experiments.report import Readout
from copylift.experiments.stalls import stalls
from copylift.experiments.summaries import CATEGORY
from copylift.experiments.verdict import with_verdict
from copylift.store.schema.experiments import experiments
from copylift.store.workspace import Workspace

Now = datetime | Literal["data"] | None


def read_out(workspace: Workspace, key: str, now: Now = None) -> Readout:
    """Refresh the test's rollup and read it. A decided test gives the readout that it was decided on.

    Events after `now` close no window. "data" stands for the time of the latest event.
    """
    with refreshed(workspace) as connection:
        return read_out_within(connection, key, now)


def read_out_within(connection: sa.Connection, key: str, now: Now = None) -> Readout:
    """The same, within `events.rollups.refreshed`."""
    experiment, shop = registry.get(connection, key), read_shop(connection)
    stored = connection.scalar(sa.select(experiments.c.readout).where(experiments.c.key == key))
    if stored is not None:
        return replace(TypeAdapter(Readout).validate_python(stored), status=experiment.status)
    readout = _blank(experiment, shop.zone)
    if not experiment.phases:
        if experiment.status == "draft":
            return replace(readout, sentence=f"Wait: {key!r} is a draft. Start it first.")
        return replace(readout, verdict="keep", sentence=f"{key!r} was discarded before it started.")

    caps = rollup.refresh(connection, experiment)
    course = rollup.course_of(experiment, shop.zone)
    clock = now if isinstance(now, datetime) else datetime.now(UTC)
    latest = activity.latest_event(connection, until=clock)
    horizon = min(max(latest or course.start, course.start), course.end or clock)
    summary, tallies = Cohorts(connection, experiment).summary(course.day_of(clock))
    evidence = Evidence(experiment, course, summary, horizon, registry.read_coverages(connection, experiment))

    arms = evidence.counts.sum((0, 1)).astype(int).tolist()
    srm_p, mismatches = health.mismatch(evidence)
    secondary, slices = breakdowns.explore(evidence)
    readout = replace(
        readout,
        data_until=latest and horizon,
        provisional=not evidence.look_days,
        visitors=int(evidence.looks.visitors[-1]) if evidence.look_days else 0,
        enrolled=sum(arms),
        arms=dict(zip(experiment.plan.arm_names, arms, strict=True)),
        srm_p=srm_p if sum(arms) else None,
        mixed_units=tallies["mixed"],
        wrong_arm=tallies["wrong"],
        early_orders=tallies["early_orders"],
        not_fresh=tallies["explored"],
        results=breakdowns.primary_results(evidence) + secondary,
        guardrails=breakdowns.guardrails(evidence),
        harms=list(harms(evidence)),
        health=[
            *health.logging_faults(tallies, sum(arms)),
            *mismatches,
            *stalls(connection, evidence, horizon if now == "data" else clock),
            *health.imbalance(evidence),
            *health.missing_segments(evidence),
            *health.shared_seed(experiment, registry.find(connection, "running")),
        ],
        segments=[one for one in slices if one.dimension != CATEGORY],
        categories=[one for one in slices if one.dimension == CATEGORY],
        days=breakdowns.by_day(evidence),
        looks=breakdowns.looks(evidence),
        caps=caps,
    )
    return with_verdict(readout, evidence, shop.currency)


def untested(connection: sa.Connection, experiment: Experiment, sentence: str) -> Readout:
    """For copy that goes live on a person's word alone."""
    return replace(_blank(experiment, read_shop(connection).zone), verdict="withheld", sentence=sentence)


def _blank(experiment: Experiment, zone: str) -> Readout:
    design = experiment.design
    return Readout(
        key=experiment.key,
        status=experiment.status,
        method=design.method,
        false_ship_rate=design.alpha / 2,
        time_zone=zone,
        window_days=experiment.plan.window_days,
        planned_visitors=design.planned,
    )
