"""Stage 3: show the approved candidates at random, until there is enough to learn from."""

from dataclasses import asdict
from datetime import date, datetime, timedelta

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import read_copy
from copylift.errors import NotReadyError
from copylift.events.explored import Sample
from copylift.events.rollups import read_copy_totals, refreshed
from copylift.experiments.wording import day_text
from copylift.loop.estimates import Estimates, may_steer
from copylift.loop.exploration_report import MOST_VIEWS_READ, read_earnings
from copylift.loop.gathered import Gathered, explored, read_gathered, sample_of
from copylift.loop.pulse import usual_day
from copylift.loop.reviewing import approved
from copylift.loop.round import Round, Wait, read_records
from copylift.serving.exploration import (
    Exploration,
    end_exploration,
    open_period,
    read_slots,
    start_exploration,
)
from copylift.stats.allocation import by_thompson, evenly
from copylift.store.bulk import read_frame
from copylift.store.models import Model, find_model
from copylift.store.schema.catalog import live_copy
from copylift.store.schema.experiments import shipped_copy

MOST_VIEWS = 2_000_000
"""The model pools products, so a large catalog does not need every text seen."""
FEWEST_SALES = 100
HELD_OUT = 0.2
LONGEST_WAIT_DAYS = 36_500


def explore(this: Round) -> None:
    settings = this.workspace.settings
    with this.workspace.engine.connect() as connection:
        candidates, model = read_candidates(connection, this.number), find_model(connection, "uplift")
    allotted = _allot(this, candidates, model, 0)
    with refreshed(this.workspace) as connection:
        start_exploration(connection, this.key, allotted, settings.explore_share, this.now)
        views, sales = explored(read_copy_totals(connection), allotted)
        this.finish(
            connection,
            "explore",
            started_at=this.now.isoformat(),
            share=settings.explore_share,
            texts=allotted.height,
            views_needed=min(MOST_VIEWS, allotted.height * settings.explore_views_per_text),
            earlier_views=views,
            earlier_sales=sales,
        )


def gather(this: Round) -> Wait | None:
    records = this.records()
    start = records["explore"]
    with refreshed(this.workspace) as connection:
        if read_candidates(connection, this.number)["is_live"].all():  # every draft has been withdrawn
            end_exploration(connection, this.key, this.now)
            this.end(connection, "nothing to test")
            return None
        slots, totals = read_slots(connection, this.key), read_copy_totals(connection)
        gathered = read_gathered(connection, records, slots, totals)
        views, sales = gathered.views, gathered.sales
        share = min(HELD_OUT, MOST_VIEWS_READ / max(1, views))
        held_out = sample_of(records, gathered.since, share)
        if views >= start["views_needed"] and sales >= FEWEST_SALES:
            end_exploration(connection, this.key, this.now)
            earnings = read_earnings(connection, records, slots, gathered)
            this.finish(
                connection,
                "gather",
                views=views,
                sales=sales,
                since=gathered.since.isoformat(),
                held_out=share,
                earnings=asdict(earnings) if earnings else None,
            )
            return None
        running, live = Exploration.load(connection), _ever_live(connection)
        until = _expected_end(connection, this, gathered)
    period = timedelta(days=this.workspace.settings.explore_period_days)
    if running and sales >= FEWEST_SALES and this.now >= running.period_started_at + period:
        _next_period(this, running, held_out)
    when = (
        f"At this pace, that takes until about {day_text(until)}." if until else "Its pace is not yet known."
    )
    return Wait(
        f"Exploration has {views:,} of the {start['views_needed']:,} views that it needs, "
        f"and {sales:,} sales of at least {FEWEST_SALES}. {when}{_unlogged(totals, slots, live)}",
        until,
    )


def _expected_end(connection: sa.Connection, this: Round, gathered: Gathered) -> date | None:
    """At its own pace or, on its first day, at that of the shop."""
    start = this.records()["explore"]
    elapsed = (this.now - datetime.fromisoformat(start["started_at"])) / timedelta(days=1)
    if elapsed >= 1 and gathered.views:
        views_a_day, sales_a_day = gathered.views / elapsed, max(gathered.sales, 1) / elapsed
    else:
        views_a_day, sales_a_day = (start["share"] * count for count in usual_day(connection))
    if not (views_a_day and sales_a_day):
        return None
    days = max(
        (start["views_needed"] - gathered.views) / views_a_day, (FEWEST_SALES - gathered.sales) / sales_a_day
    )
    return (this.now + timedelta(days=min(days, LONGEST_WAIT_DAYS))).date()


def read_candidates(connection: sa.Connection, number: int) -> pl.DataFrame:
    """`product_id, copy_id, text, is_live`: a round's approved drafts, and their products' best rivals."""
    drafts, earlier = approved(connection, number, "draft"), approved(connection, number - 1, "selected")
    if read_records(connection, number - 1).get("decide", {}).get("harmed"):
        earlier = earlier.clear()
    live = read_copy(connection).select(drafts.columns)
    rivals = pl.concat([live, earlier]).join(drafts, on="product_id", how="semi")
    return (
        pl.concat([drafts, rivals])
        .unique("copy_id", maintain_order=True)
        .with_columns(is_live=pl.col("copy_id").is_in(live["copy_id"].implode()))
    )


def _next_period(this: Round, running: Exploration, held_out: Sample) -> None:
    if this.workspace.settings.recipe == "paper":
        return
    from copylift.uplift.training import train_uplift  # a run that only waits should not load torch

    made_for = f"{this.key} after period {running.period}"
    with this.workspace.engine.connect() as connection:
        model = find_model(connection, "uplift", made_for=made_for)
        candidates = read_candidates(connection, this.number)
    try:
        model = model or train_uplift(this.workspace, made_for=made_for, held_out=held_out, checked=False)
    except NotReadyError:  # nothing to compare yet, so the probabilities stay
        return
    allotted = _allot(this, candidates, model, running.period)
    with refreshed(this.workspace) as connection:
        open_period(connection, this.key, allotted, this.now)


def _allot(this: Round, candidates: pl.DataFrame, model: Model | None, period: int) -> pl.DataFrame:
    """The published recipe rotates evenly. So does the default, until a model has seen randomised traffic."""
    if model is None or not may_steer(this.workspace, model):
        return evenly(candidates)
    this.workspace.progress("Sharing out the traffic", 0, None)
    estimates = Estimates(this.workspace, model).of(candidates)
    return by_thompson(estimates.join(candidates["copy_id", "is_live"], on="copy_id"), this.seed + period)


def _ever_live(connection: sa.Connection) -> pl.DataFrame:
    """A writer may come upon a text that an earlier round shipped, whose views were rightly not explored."""
    return read_frame(connection, sa.select(live_copy.c.copy_id).union(sa.select(shipped_copy.c.copy_id)))


def _unlogged(totals: pl.DataFrame, slots: pl.DataFrame, live: pl.DataFrame) -> str:
    drafts = slots.join(live, on="copy_id", how="anti")
    if not (views := totals.filter(source="live").join(drafts, on="copy_id", how="semi")["views"].sum()):
        return ""
    return (
        f" {views:,} views of its drafts came without the `probability` that the storefront gave, and do not "
        "count. Undo their import, and load them again with that column."
    )
