"""The copy that won its test, for the next training of a writer."""

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW
from copylift.catalog.fields import as_field
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, live_copy
from copylift.store.schema.experiments import experiments, shipped_copy


def read_winners(connection: sa.Connection, field: str = "description") -> pl.DataFrame:
    """`product_id, copy_id, text, experiment` of what was shipped as a verdict's winner, and is still live.

    A test proves its arm as a whole, so any one of these may be no better than what it replaced.
    """
    own, shipped = copy_versions.c, shipped_copy.c
    is_live = (live_copy.c.product_id == shipped.product_id) & (live_copy.c.copy_id == shipped.copy_id)
    query = (
        sa.select(*own["product_id", "copy_id", "text"], experiments.c.key.label("experiment"))
        .join_from(shipped_copy, experiments)
        .join(live_copy, is_live)
        .join(copy_versions, own.copy_id == shipped.copy_id)
        .where(shipped.field == as_field(field), MAY_SHOW, experiments.c.status == "shipped")
        .where(experiments.c.readout["winner"].astext == experiments.c.shipped_arm)
    )
    winners = read_frame(connection, query.order_by(own.product_id, experiments.c.decided_at))
    return winners.unique("product_id", keep="last", maintain_order=True)
