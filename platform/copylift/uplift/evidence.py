"""The views and sales that the RPM model learns from, whether logged or imported as counts."""

from collections.abc import Collection

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import IS_DESCRIPTION
from copylift.catalog.exports import exported_since
from copylift.catalog.products import read_products
from copylift.events.explored import Sample, read_explored
from copylift.events.rollups import read_copy_totals, refreshed
from copylift.experiments import registry
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions
from copylift.store.workspace import Workspace
from copylift.uplift.counts import OF_PRODUCT, read_counts

LONGEST_TAG = 40
AMOUNTS = ("views", "sales", "revenue")
CATEGORY_NAMES = ("category", "type", "product_type")


def read_evidence(workspace: Workspace, held_out: Sample | None = None) -> pl.DataFrame:
    """Rows of `product_id, about, category, price, copy_id, text, period, setting, randomized`, with their
    `views, sales, revenue`.

    Texts of one product, period and setting were shown side by side. `text` is null where it is unknown,
    and so are `category`, `price` and `revenue`.
    """
    with refreshed(workspace) as connection:
        logged = _logged(connection, held_out)
    with workspace.engine.connect() as connection:
        imported = read_counts(connection).with_columns(setting=pl.format("counts {}", "randomized"))
        rows = pl.concat([logged, imported], how="diagonal_relaxed").filter(pl.col("views") > 0)
        named = pl.col(OF_PRODUCT).drop_nulls().min().over("product_id")
        rows = with_about(connection, rows.with_columns(named))
    keys = ["product_id", "about", "category", "price", "copy_id", "text", "period", "setting", "randomized"]
    revenue = pl.when(~pl.col("revenue").has_nulls()).then(pl.col("revenue").sum())
    totals = pl.col("views").sum(), pl.col("sales").sum().cast(pl.Float64), revenue.alias("revenue")
    return rows.group_by(keys).agg(totals).sort(keys)


def _logged(connection: sa.Connection, held_out: Sample | None) -> pl.DataFrame:
    versions = sa.select(*copy_versions.c["copy_id", "product_id", "text", "origin"])
    texts = read_frame(connection, versions.where(IS_DESCRIPTION))
    # A view that names no version saw the shop's own page, whose text is sure only if it never changed.
    unchanged = (
        texts.filter(origin="shop")
        .filter(pl.col("product_id").is_unique())
        .join(exported_since(connection), on="product_id", how="anti")
        .select("product_id", own_id="copy_id")
    )
    # A test of anything else, such as a button, did not choose the text.
    plans = (test.plan for test in registry.find(connection))
    copy_tests = [plan.key for plan in plans if plan.tests("description") or plan.holdout]
    chosen_at_random = (pl.col("source") == "exploration") | pl.col("experiment").is_in(copy_tests)
    return (
        _at_steady_probabilities(
            _without(connection, read_copy_totals(connection, wholesale=False), held_out)
        )
        .drop_nulls("product_id")
        .join(unchanged, on="product_id", how="left")
        .select(
            "product_id",
            "views",
            "sales",
            "revenue",
            copy_id=pl.coalesce("copy_id", "own_id"),
            period=pl.col("period").cast(pl.String),
            setting=pl.concat_str(
                "source", "experiment", "exploration_period", separator=" ", ignore_nulls=True
            ),
            randomized=chosen_at_random.fill_null(False) & pl.col("copy_id").is_not_null(),
        )
        .join(texts.drop("origin"), on=["product_id", "copy_id"], how="left")
    )


def _without(connection: sa.Connection, totals: pl.DataFrame, held_out: Sample | None) -> pl.DataFrame:
    if held_out is None:
        return totals
    theirs = read_explored(connection, held_out, wholesale=False).with_columns(
        -pl.col(AMOUNTS), source=pl.lit("exploration")
    )
    # An explored view may name a test of something else, which is no part of its comparison.
    totals = totals.with_columns(pl.when(pl.col("source") != "exploration").then("experiment"))
    return pl.concat([totals, theirs], how="diagonal_relaxed")


def _at_steady_probabilities(totals: pl.DataFrame) -> pl.DataFrame:
    """Where a text's probability changed within a period, its good hours must not outweigh its bad ones.

    Inverse weights undo that, and the totals are then scaled to the views that they are worth.
    """
    key = ["product_id", "copy_id", "period", "exploration_period", "source", "experiment"]
    weight, views = 1 / pl.col("probability").fill_null(1), pl.col("views")
    scale = (weight * views).sum() / (weight**2 * views).sum()
    return (
        totals.group_by(*key, "probability")
        .agg(pl.col(AMOUNTS).sum())
        .filter(views > 0)
        .group_by(key)
        .agg(((pl.col(AMOUNTS) * weight).sum() * scale).round(6))
        .with_columns(views.round().cast(pl.Int64), pl.col("exploration_period").replace(0, None))
    )


def with_about(connection: sa.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Fill blanks in `category` and `price` from the catalog, and add `about`: the title and tags as the
    encoder reads them, likewise the rows' own or else the catalog's.
    """
    listed = _catalog_titles(connection, rows["product_id"].drop_nulls().unique().to_list())
    parts = [pl.coalesce(name, f"listed_{name}").replace("", None) for name in ("title", "tags")]
    return (
        rows.join(listed, on="product_id", how="left", maintain_order="left")
        .with_columns(about=pl.concat_str(parts, separator=". ", ignore_nulls=True))
        .with_columns(pl.coalesce(name, f"listed_{name}") for name in ("category", "price"))
        .drop(f"listed_{name}" for name in OF_PRODUCT)
    )


def _catalog_titles(connection: sa.Connection, product_ids: Collection[str]) -> pl.DataFrame:
    rows = [
        (
            product.product_id,
            product.title,
            ", ".join(value for value in product.attributes.values() if _is_tag(value)),
            next(filter(None, map(product.attributes.get, CATEGORY_NAMES)), None),
            product.attributes.get("price"),
        )
        for product in read_products(connection, product_ids)
    ]
    names = ["product_id", *(f"listed_{name}" for name in OF_PRODUCT)]
    # Variants may list several prices, and a feed adds the currency.
    first_price = pl.col("listed_price").str.extract(r"([0-9]+(?:\.[0-9]+)?)").cast(pl.Float64)
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row").with_columns(first_price)


def _is_tag(value: str) -> bool:
    return len(value) <= LONGEST_TAG and any(letter.isalpha() for letter in value)
