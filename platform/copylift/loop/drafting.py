"""Stages 1 and 2: write candidates, and hold back the unfit ones."""

import polars as pl
import sqlalchemy as sa

from copylift.loop.round import Round, last_product
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions
from copylift.store.schema.loop import round_texts
from copylift.writing.pages import catalog_pages, count_products
from copylift.writing.writer import Writer


def write(this: Round) -> None:
    workspace = this.workspace
    with workspace.engine.connect() as connection:
        resume_after = last_product(connection, this.number, "draft")
    writer = Writer(workspace, seed=this.seed)
    for page in catalog_pages(workspace, "Writing candidates", after=resume_after):
        drafts = writer.draft(page, workspace.settings.candidates)
        with workspace.engine.begin() as connection:
            this.add_texts(connection, "draft", writer.store_drafts(connection, drafts))
    with workspace.engine.begin() as connection:
        this.finish(
            connection, "write", writer_model=writer.model.model_id, candidates=workspace.settings.candidates
        )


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
