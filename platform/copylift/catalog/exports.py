"""What was written back to the shop, and what is still to write."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW, WAITS, is_live_of
from copylift.catalog.products import among
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import (
    catalog_listings,
    copy_set_members,
    copy_versions,
    exported_copy,
    exports,
    live_copy,
    products,
)
from copylift.store.schema.imports import imports

_OF_DESCRIPTION = exported_copy.c.field == "description"


def exported_since(connection: sa.Connection) -> pl.DataFrame:
    """`product_id, exported_at`: from then on the shop may show our copy to everyone, holdout included."""
    first = sa.func.min(exported_copy.c.created_at).label("exported_at")
    query = sa.select(exported_copy.c.product_id, first).where(_OF_DESCRIPTION)
    query = query.group_by(exported_copy.c.product_id)
    return read_frame(connection, query.order_by(exported_copy.c.product_id))


def pending_changes(
    copy_set: str | None, product_ids: Collection[str] | None, max_age: timedelta, *, replacing: str | None
) -> sa.Select[Any]:
    """Products whose chosen text may differ from the shop's. `listed_at` is null without a recent import.

    A file that is `replacing` the last one of a format repeats the texts that the shop already shows.
    """
    members = _chosen_copy(copy_set, product_ids, replacing)
    listed = _last_listed(max_age)
    exported = (
        sa.select(*exported_copy.c["copy_id", "created_at"])
        .where(exported_copy.c.product_id == products.c.product_id, _OF_DESCRIPTION)
        .order_by(exported_copy.c.export_id.desc())
        .limit(1)
        .lateral()
    )
    last_import = (
        sa.select(sa.func.max(imports.c.created_at)).join_from(catalog_listings, imports).scalar_subquery()
    )
    chosen = copy_versions.c.copy_id
    is_own = copy_versions.c.text == products.c.description
    differs = sa.case((products.c.shown_copy_id.is_(None), ~is_own), else_=products.c.shown_copy_id != chosen)
    # Until the next import nobody knows whether the last file was applied, so what departs from it is
    # written too. A primary feed never tells what a supplemental one holds.
    departs = exported.c.copy_id != chosen
    unconfirmed = sa.func.coalesce(
        exported.c.created_at > listed.c.listed_at, exported.c.created_at > last_import
    )
    pending = differs | departs | ~is_own if replacing else differs | (departs & unconfirmed)
    return (
        sa.select(
            *products.c["product_id", "title", "format", "shop_fields", "translations", "shown_markup"],
            *copy_versions.c["copy_id", "text", "origin"],
            MAY_SHOW.label("may_show"),
            WAITS.label("waits"),
            is_own.label("is_own"),
            sa.func.coalesce(products.c.markup, products.c.description).label("own_markup"),
            listed.c.listed_at,
            exported.c.copy_id.label("exported_id"),
            exported.c.created_at.label("exported_at"),
        )
        .join_from(products, members, members.c.product_id == products.c.product_id)
        .join(copy_versions, chosen == members.c.copy_id)
        .outerjoin(listed, listed.c.product_id == products.c.product_id)
        .outerjoin(exported, sa.true())
        .where(pending)
        .order_by(products.c.product_id)
    )


def _chosen_copy(
    copy_set: str | None, product_ids: Collection[str] | None, replacing: str | None
) -> sa.Subquery:
    """`product_id, copy_id` as asked for and, for the other products of a replaced file, as it had them."""
    members = live_copy if copy_set is None else copy_set_members
    asked = sa.select(*members.c["product_id", "copy_id"])
    asked = asked.where(is_live_of() if copy_set is None else members.c.copy_set == copy_set)
    if product_ids:
        asked = asked.where(among(members.c.product_id, product_ids))
    if replacing is None:
        return asked.subquery()
    age = sa.func.row_number().over(
        partition_by=exported_copy.c.product_id, order_by=exported_copy.c.export_id.desc()
    )
    earlier = (
        sa.select(*exported_copy.c["product_id", "copy_id"], age.label("age"))
        .join_from(exported_copy, exports)
        .where(exports.c.format == replacing, _OF_DESCRIPTION)
        .subquery()
    )
    others = sa.select(*earlier.c["product_id", "copy_id"]).where(
        earlier.c.age == 1, ~asked.where(members.c.product_id == earlier.c.product_id).exists()
    )
    return sa.union_all(asked, others).subquery()


def _last_listed(max_age: timedelta) -> sa.Subquery:
    recent = (
        sa.select(sa.func.unnest(catalog_listings.c.product_ids).label("product_id"), imports.c.created_at)
        .join_from(catalog_listings, imports)
        .where(imports.c.created_at >= sa.func.now() - max_age)
        .subquery()
    )
    latest = sa.func.max(recent.c.created_at).label("listed_at")
    return sa.select(recent.c.product_id, latest).group_by(recent.c.product_id).subquery()
