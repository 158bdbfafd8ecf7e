"""Looking into a workspace, and putting generated copy into it."""

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import PASSED_UNDECIDED, add_versions, make_live, read_copy, record_checks
from copylift.catalog.ledger import enter_for_all
from copylift.catalog.products import among
from copylift.store.schema.catalog import copy_versions


def query(workspace, text):
    with workspace.engine.connect() as connection:
        return [tuple(row) for row in connection.execute(sa.text(text))]


def contents(workspace):
    """Everything that a catalog import decides, less the numbers and times of imports."""
    return {
        "products": query(workspace, "SELECT to_jsonb(p) - 'import_id' FROM products p ORDER BY product_id"),
        "versions": query(
            workspace, "SELECT to_jsonb(v) - 'created_at' FROM copy_versions v ORDER BY copy_id"
        ),
        "live": query(workspace, "SELECT * FROM live_copy ORDER BY product_id"),
        "aliases": aliases(workspace),
    }


def aliases(workspace):
    return dict(query(workspace, "SELECT alias, product_id FROM product_aliases"))


def live(workspace):
    with workspace.engine.connect() as connection:
        return {key: (text, origin) for key, _, text, origin in read_copy(connection).iter_rows()}


def approve(connection, versions):
    """Pass and approve rows of `copy_id`, whatever they say."""
    record_checks(connection, versions.with_columns(problem=pl.lit(None, pl.String)))
    chosen = among(copy_versions.c.copy_id, versions["copy_id"])
    enter_for_all(connection, chosen & PASSED_UNDECIDED, "approved", "bulk", "test")
    return versions


def generate(workspace, texts, ship=True):
    with workspace.engine.begin() as connection:
        rows = pl.DataFrame({"product_id": list(texts), "text": list(texts.values())})
        versions = add_versions(connection, rows, "model")
        approve(connection, versions)
        if ship:
            make_live(connection, versions)
    return versions
