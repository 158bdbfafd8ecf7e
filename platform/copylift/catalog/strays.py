"""Exported texts that come back on another product: its handle was renamed, or the shop duplicated it."""

import hashlib

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import IS_DESCRIPTION, with_copy_ids
from copylift.catalog.ledger import WRITTEN_ELSEWHERE
from copylift.catalog.products import among
from copylift.store.bulk import insert_new, read_frame
from copylift.store.schema.catalog import copy_versions, exported_copy, products

OWN_WORDS = dict.fromkeys(("product_id", "description", "markup"), pl.String)


class Strays:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        letters = sa.func.md5(sa.func.regexp_replace(copy_versions.c.text, r"\s+", "", "g"))
        query = sa.select(letters.label("letters"), *copy_versions.c["product_id", "copy_id"]).where(
            copy_versions.c.copy_id.in_(sa.select(exported_copy.c.copy_id)),
            copy_versions.c.origin.not_in(WRITTEN_ELSEWHERE),
            IS_DESCRIPTION,
        )
        self._exported = read_frame(connection, query)
        self._sources = self._exported.group_by("letters").agg(source_id=pl.col("copy_id").min())

    def adopt(self, entries: pl.DataFrame) -> pl.DataFrame:
        """Give each such text a version on its new product, with the origin that it had.

        Returns `product_id`, and the `description` and `markup` that the shop wrote for the first product.
        """
        if self._exported.is_empty():
            return pl.DataFrame(schema=OWN_WORDS)
        letters = [hashlib.md5("".join(text.split()).encode()).hexdigest() for text in entries["description"]]
        found = (
            entries.select("product_id", letters=pl.Series(letters, dtype=pl.String))
            .join(self._exported, ["letters", "product_id"], how="anti")
            .join(self._sources, "letters")
        )
        query = (
            sa.select(
                copy_versions.c.copy_id.label("source_id"),
                *copy_versions.c["text", "origin", "model_id", "decision", "review_id"],
                *products.c["description", "markup"],
            )
            .join_from(copy_versions, products, copy_versions.c.product_id == products.c.product_id)
            .where(among(copy_versions.c.copy_id, found["source_id"]))
        )
        found = found.join(read_frame(self._connection, query), "source_id")
        # A rejection follows the text. Its approval and its truth are settled anew, by the import.
        rejection = pl.when(pl.col("decision") != "approved").then(pl.col("decision", "review_id"))
        versions = with_copy_ids(
            found.select("product_id", "text", "origin", "model_id", rejection, available=True)
        )
        insert_new(self._connection, copy_versions, versions)
        return found.select(*OWN_WORDS)
