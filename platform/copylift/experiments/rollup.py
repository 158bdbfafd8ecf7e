"""Keeping a test's cohorts up to date with the events."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.events import changes
from copylift.events.rollups import refreshed
from copylift.events.shop import read_shop
from copylift.experiments import registry
from copylift.experiments.assignment import OUTSIDE, Assigner
from copylift.experiments.cohorts import Cohorts
from copylift.experiments.metrics import cap_at
from copylift.experiments.plan import Plan
from copylift.experiments.reading import exposed_to, read_activity
from copylift.experiments.registry import Experiment
from copylift.experiments.scope import read_categories
from copylift.experiments.summaries import Caps
from copylift.experiments.totals import Course, add_up, enter
from copylift.store.bulk import read_frame
from copylift.store.schema.experiments import experiment_rollups as rollups
from copylift.store.workspace import Workspace

FORMAT = 2  # raise it when the cohorts' columns or meaning change, and they are rebuilt


def refresh_all(workspace: Workspace) -> None:
    """After this, no cohort holds a visitor whom the events have lost."""
    with refreshed(workspace) as connection:
        for experiment in registry.find(connection):
            if experiment.status in ("running", "stopped"):
                refresh(connection, experiment)
            else:
                Cohorts(connection, experiment).clear()


def course_of(experiment: Experiment, zone: str) -> Course:
    starts = [phase.started_at for phase in experiment.phases]
    return Course(starts, experiment.stopped_at, timedelta(days=experiment.plan.window_days), zone)


def refresh(connection: sa.Connection, experiment: Experiment) -> Caps:
    """Recompute the visitors whose activity changed, and give the caps. Call it within `refreshed`."""
    course = course_of(experiment, read_shop(connection).zone)
    recipe, latest = _recipe(experiment, course), changes.latest_change(connection)
    state = connection.execute(
        rollups.select().where(rollups.c.experiment_id == experiment.experiment_id)
    ).first()
    cohorts, first_day = Cohorts(connection, experiment), course.day_of(course.start)
    caps: Caps = state.caps if state else {}
    touched: sa.SelectBase | None = None
    if state and state.recipe == recipe:
        if state.last_change == latest:
            return caps
        touched = changes.touched_since(connection, state.last_change)
        if touched is not None and (earliest := changes.earliest_since(connection, state.last_change)):
            # Earlier cohorts' windows had closed by then.
            first_day = max(first_day, course.day_of(max(earliest, course.start) - course.window))
    if touched is None:
        cohorts.clear()
    else:
        touched = cohorts.unsettled(touched, first_day)
    stale = pl.DataFrame() if touched is None else read_frame(connection, touched)
    _replace(cohorts, first_day, stale, _recompute(connection, experiment, course, first_day, touched), caps)

    if (new_caps := _caps(cohorts, experiment.plan)) != caps:
        for day in cohorts.days():
            cohorts.write(day, cohorts.read(day, "visitors"), cohorts.read(day, "categories"), new_caps)
    values = {"recipe": recipe, "last_change": latest, "caps": new_caps}
    entry = insert(rollups).values(experiment_id=experiment.experiment_id, **values)
    connection.execute(entry.on_conflict_do_update(index_elements=["experiment_id"], set_=values))
    return new_caps


def _recipe(experiment: Experiment, course: Course) -> str:
    plan = experiment.plan
    parts = (FORMAT, course, experiment.phases, plan.measured, plan.segments)
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def _recompute(
    connection: sa.Connection,
    experiment: Experiment,
    course: Course,
    first_day: date,
    touched: sa.SelectBase | None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    plan, categories = experiment.plan, read_categories(connection, experiment)
    since = max(course.start, course.dawn(first_day))
    parts = []
    for activity in read_activity(connection, plan, course, exposed_to(plan.key), since, touched):
        visitors = enter(activity.events, course)
        visitors, by_category = add_up(_checked(visitors, experiment), activity, course, plan, categories)
        arm = pl.col("arm").cast(pl.Enum(plan.arm_names), strict=False).to_physical().cast(pl.Int8)
        # One id has one hash, so of two arms logged under it, one is wrong. Two ids may rightly differ.
        wrong = pl.col("wrong") | ((pl.col("strayed") > 0) & (not plan.assigned_elsewhere))
        parts.append((visitors.with_columns(arm, wrong).drop("strayed"), by_category))
    return pl.concat(part[0] for part in parts), pl.concat(part[1] for part in parts)


def _checked(visitors: pl.DataFrame, experiment: Experiment) -> pl.DataFrame:
    """Hold the logged arm to the hash of the logged id. An exposure without an arm takes the hash's."""
    plan = experiment.plan
    if plan.assigned_elsewhere:
        return visitors.with_columns(wrong=~pl.col("arm").is_in(plan.arm_names).fill_null(False))
    indices = np.full(len(visitors), OUTSIDE)
    for number, phase in enumerate(experiment.phases):
        inside = visitors["phase"] == number
        assigner = Assigner.of(plan.changed(weights=phase.weights, coverage=phase.coverage))
        indices[inside.to_numpy()] = assigner.indices(visitors["logged_id"].filter(inside))
    hashed = pl.Series([*plan.arm_names, None]).gather(indices)
    arm = pl.col("arm").fill_null(hashed)
    return visitors.with_columns(arm, wrong=(arm != hashed).fill_null(True))


def _replace(
    cohorts: Cohorts, first_day: date, stale: pl.DataFrame, fresh: Sequence[pl.DataFrame], caps: Caps
) -> None:
    """Take the stale visitors out of the cohorts from `first_day` on, and put the fresh rows in."""
    stored = {day for day in cohorts.days() if day >= first_day}
    by_day = [rows.partition_by("day", as_dict=True) for rows in fresh]
    replaced = [fresh[0].clear()]
    for day in sorted(stored | {day for (day,) in by_day[0]}):
        parts = [found.get((day,), rows.clear()) for found, rows in zip(by_day, fresh, strict=True)]
        if day in stored:
            old = cohorts.read(day, "visitors"), cohorts.read(day, "categories")
            # The cohort is the smaller side, so it is the one that gets hashed.
            gone = stale.join(old[0], on="visitor_id", how="semi")
            if gone.is_empty() and parts[0].is_empty():
                continue
            replaced.append(old[0].join(gone, on="visitor_id", how="semi"))
            kept = (rows.join(gone, on="visitor_id", how="anti") for rows in old)
            parts = [pl.concat(both) for both in zip(kept, parts, strict=True)]
        cohorts.write(day, parts[0], parts[1], caps)
    cohorts.change_members(pl.concat(replaced), fresh[0])


def _caps(cohorts: Cohorts, plan: Plan) -> Caps:
    """Rounded to two digits, so that they settle: a new cap means summarising every cohort again."""
    days = cohorts.sizes()

    def cap(name: str, side: int, quantile: float) -> float:
        counts = sum((Counter(day[name][side]) for day in days), Counter[str]())
        sizes = np.repeat(np.array(list(counts), float), np.array(list(counts.values()), int))
        return float(f"{cap_at(pl.Series(sizes, dtype=pl.Float64), quantile):.2g}")

    return {
        name: [cap(name, side, metric.cap) for side in range(len(metric.totals))]
        for name, metric in plan.measured.items()
        if metric.cap and days
    }
