"""Reading products."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, aggregate_order_by

from copylift.checks.facts import Facts
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import image_facts, product_aliases, products


@dataclass(frozen=True)
class Product:
    product_id: str
    title: str
    description: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    pictured: tuple[str, ...] = ()
    """Text read from its images, as far as a person has confirmed it."""

    def facts(self) -> Facts:
        """Keep the result for all the product's texts, since it caches its reading of the data."""
        return Facts(self.title, self.description, self.attributes, self.pictured)


def among(column: sa.ColumnElement[str], ids: Iterable[str]) -> sa.ColumnElement[bool]:
    return column == sa.any_(id_array(ids))


def id_array(ids: Iterable[str]) -> sa.ColumnElement[Sequence[str]]:
    """One literal, which Postgres parses many times faster than an ARRAY[...] of as many ids."""
    quoted = ('"' + key.replace("\\", "\\\\").replace('"', '\\"') + '"' for key in ids)
    return sa.cast(sa.literal("{" + ",".join(quoted) + "}"), ARRAY(sa.Text))


def read_products(
    connection: sa.Connection,
    product_ids: Collection[str] | None = None,
    *,
    after: str | None = None,
    limit: int | None = None,
) -> list[Product]:
    """Products in the order of their ids; `after` and `limit` page through them."""
    query = sa.select(*products.c["product_id", "title", "description", "attributes"])
    if product_ids is not None:
        query = query.where(among(products.c.product_id, product_ids))
    if after is not None:
        query = query.where(products.c.product_id > after)
    rows = read_frame(connection, query.order_by(products.c.product_id).limit(limit))
    everything = product_ids is None and limit is None
    pictured = _read_pictured(connection, None if everything else rows["product_id"])
    return [
        Product(key, title, words, json.loads(attributes), pictured.get(key, ()))
        for key, title, words, attributes in rows.iter_rows()
    ]


def _read_pictured(connection: sa.Connection, ids: Iterable[str] | None) -> dict[str, tuple[str, ...]]:
    lines = sa.func.array_agg(aggregate_order_by(image_facts.c.text, image_facts.c.fact_id))
    query = sa.select(image_facts.c.product_id, lines).filter_by(state="confirmed")
    if ids is not None:
        query = query.where(among(image_facts.c.product_id, ids))
    return {key: tuple(texts) for key, texts in connection.execute(query.group_by(image_facts.c.product_id))}


def own_ids(connection: sa.Connection, ids: pl.Series) -> pl.Series:
    """With each SKU, variant id or barcode replaced by its product's id."""
    known = among(product_aliases.c.alias, ids.drop_nulls().unique())
    return ids.replace(
        *read_frame(connection, sa.select(*product_aliases.c["alias", "product_id"]).where(known))
    )
