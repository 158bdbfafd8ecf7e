"""Checking stored copy again when a product's facts change."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import IS_OWN, record_checks
from copylift.catalog.policy import read_policy
from copylift.catalog.products import among, read_products
from copylift.checks.fitness import check_substance
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions

WITHDRAWN = "withdrawn when the product changed: "


@dataclass(frozen=True)
class Recheck:
    withdrawn: int = 0
    reinstated: int = 0


def recheck_copy(connection: sa.Connection, product_ids: Collection[str]) -> Recheck:
    """Withdraw what is no longer true, and reinstate what is true again. Other verdicts stand."""
    versions = read_frame(
        connection,
        sa.select(*copy_versions.c["copy_id", "product_id", "text", "field", "available"]).where(
            among(copy_versions.c.product_id, product_ids),
            ~IS_OWN,
            copy_versions.c.available.is_(True) | copy_versions.c.problem.startswith(WITHDRAWN),
        ),
    )
    if versions.is_empty():
        return Recheck()
    policy = read_policy(connection)
    facts = {p.product_id: p.facts() for p in read_products(connection, set(versions["product_id"]))}
    changes = []
    for copy_id, product_id, text, field, available in versions.iter_rows():
        # A rule of style is no reason to withdraw a text that won its test.
        found = check_substance(text, facts[product_id], policy, keep=field == "description")
        if available == bool(found):
            changes.append(
                (copy_id, *((WITHDRAWN + found[0].reason, found[0].kind) if found else (None, None)))
            )
    changed = pl.DataFrame(
        changes, dict.fromkeys(("copy_id", "problem", "problem_kind"), pl.String), orient="row"
    )
    record_checks(connection, changed)
    reinstated = changed["problem"].null_count()
    return Recheck(changed.height - reinstated, reinstated)
