"""Stages 1 and 2: write candidates, and hold back the unfit ones."""

from math import inf

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import with_copy_ids
from copylift.loop.estimates import Estimates, may_steer
from copylift.loop.round import Round, last_product
from copylift.store.bulk import read_frame
from copylift.store.models import Model, find_model
from copylift.store.schema.catalog import copy_versions
from copylift.store.schema.loop import round_texts
from copylift.uplift.selection import top_texts
from copylift.writing.pages import catalog_pages, count_products
from copylift.writing.writer import Writer

DRAFTS_PER_CANDIDATE = 4


def write(this: Round) -> None:
    workspace = this.workspace
    with workspace.engine.connect() as connection:
        resume_after, judge = last_product(connection, this.number, "draft"), _judge(this, connection)
    writer, count = Writer(workspace, seed=this.seed), workspace.settings.candidates
    estimates = Estimates(workspace, judge) if judge else None
    for page in catalog_pages(workspace, "Writing candidates", after=resume_after):
        drafts = writer.draft(page, count * (DRAFTS_PER_CANDIDATE if estimates else 1))
        if estimates:
            drafts = _most_promising(drafts, estimates, count)
        with workspace.engine.begin() as connection:
            this.add_texts(connection, "draft", writer.store_drafts(connection, drafts))
    with workspace.engine.begin() as connection:
        this.finish(connection, "write", writer_model=writer.model.model_id, candidates=count)


def _judge(this: Round, connection: sa.Connection) -> Model | None:
    """A model that may choose which drafts are worth reviewers' time and shoppers' visits."""
    model = find_model(connection, "uplift")
    return (
        model if model and may_steer(this.workspace, model) and model.report["better_than_chance"] else None
    )


def _most_promising(drafts: pl.DataFrame, estimates: Estimates, count: int) -> pl.DataFrame:
    drafts = with_copy_ids(drafts)
    scores = estimates.of(drafts.filter("available")).select("copy_id", "uplift")
    ranked = drafts.join(scores, on="copy_id", how="left").with_columns(pl.col("uplift").fill_null(-inf))
    return top_texts(ranked, count).drop("copy_id", "uplift")


def check_drafts(this: Round) -> None:
    """The writer checks each draft as it goes, to draw again for those that fail. This sums up."""
    query = (
        sa.select(*copy_versions.c["product_id", "problem"])
        .join_from(round_texts, copy_versions, round_texts.c.copy_id == copy_versions.c.copy_id)
        .where(round_texts.c.round == this.number, round_texts.c.role == "draft")
    )
    with this.workspace.engine.begin() as connection:
        drafts = read_frame(connection, query)
        available = drafts.filter(pl.col("problem").is_null())
        this.finish(
            connection,
            "check",
            texts=drafts.height,
            available=available.height,
            available_rate=available.height / drafts.height if drafts.height else None,
            undrafted=count_products(connection) - available["product_id"].n_unique(),
            commonest_reasons=drafts["problem"].drop_nulls().value_counts(sort=True).head(5).rows(),
        )
        if available.is_empty():
            this.end(connection, "nothing to test")
