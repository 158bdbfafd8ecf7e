"""Short titles that would make two different products look the same in a listing."""

from collections.abc import Sequence
from typing import Final

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW, WAITS
from copylift.catalog.products import among, id_array
from copylift.checks.findings import Finding
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, products

CLASH: Final = "indistinct"


def with_clashes(
    connection: sa.Connection, titles: pl.DataFrame, findings: Sequence[list[Finding]]
) -> list[list[Finding]]:
    """For rows of `product_id, text`. The first product to have a short title keeps it.

    Products differ if their own titles do: a short title need not tell apart what the shop does not.
    """
    findings = list(findings)
    passed = [(row, key, text) for row, (key, text) in enumerate(titles["product_id", "text"].iter_rows())]
    passed = [one for one in passed if not findings[one[0]]]
    if not passed:
        return findings
    query = sa.select(*products.c["product_id", "title"])
    long_titles = dict(
        read_frame(connection, query.where(among(products.c.product_id, {one[1] for one in passed}))).rows()
    )
    holders: dict[str, dict[str, str]] = {}
    for text, key, title in read_holders(connection, {one[2] for one in passed}).iter_rows():
        holders.setdefault(text.casefold(), {})[key] = title.casefold()
    for row, key, text in passed:
        taken, title = holders.setdefault(text.casefold(), {}), long_titles[key].casefold()
        if key in taken or not taken or title in taken.values():
            taken[key] = title
        else:
            findings[row] = [Finding(CLASH, f"is also a title of {min(taken)}, a different product")]
    return findings


def read_holders(connection: sa.Connection, texts: set[str]) -> pl.DataFrame:
    own = copy_versions.c
    wanted = sa.select(sa.func.lower(sa.func.unnest(id_array(texts))))
    query = (
        sa.select(own.text, own.product_id, products.c.title)
        .join_from(copy_versions, products, products.c.product_id == own.product_id)
        .where(own.field == "short_title", sa.func.lower(own.text).in_(wanted), MAY_SHOW | WAITS)
    )
    listed = sa.select(products.c.title.label("text"), *products.c["product_id", "title"])
    return read_frame(
        connection, sa.union_all(query, listed.where(sa.func.lower(products.c.title).in_(wanted)))
    )
