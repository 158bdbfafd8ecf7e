"""Short titles, scored by the uplift model as if they were descriptions."""

from collections.abc import Collection

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW, WAITS, read_copy
from copylift.catalog.queue import STATE, Selection
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, products
from copylift.store.workspace import Workspace
from copylift.uplift.scoring import Scorer

MEANING = (
    "over_live is the model's guess at sales for each view, against the title now listed, from how the same "
    "words did in the texts that it was trained on. It has seen no listing, and does not say which title "
    "gets a page opened. Use it to choose what to test; only the test measures."
)


def score_short_titles(workspace: Workspace, product_ids: Collection[str] | None = None) -> pl.DataFrame:
    """`product_id, copy_id, state, text, over_live` of those that wait or are approved, the best first.

    There is no interval, since the model's holds only for the kind of text that it was trained on.
    """
    scorer, own = Scorer(workspace), copy_versions.c
    with workspace.engine.connect() as connection:
        query = (
            sa.select(own.product_id, own.copy_id, STATE.label("state"), own.text, products.c.title)
            .join_from(copy_versions, products, products.c.product_id == own.product_id)
            .where(Selection(None, product_ids, field="short_title").condition(connection), MAY_SHOW | WAITS)
        )
        titles = read_frame(connection, query)
        live = read_copy(connection, field="short_title").select("product_id", live_text="text")
    titles = titles.join(live, on="product_id", how="left").with_columns(
        pl.col("live_text").fill_null(pl.col("title"))
    )
    return (
        scorer.score(titles)
        .select("product_id", "copy_id", "state", "text", "over_live")
        .sort("product_id", "over_live", "copy_id", descending=[False, True, False])
    )
