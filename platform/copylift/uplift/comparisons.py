"""Evidence arranged for training: which texts may be compared with which."""

from dataclasses import dataclass

import polars as pl

from copylift.errors import NotReadyError
from copylift.nets.rpm_contrasts import Sales
from copylift.settings import Target

SIDE_BY_SIDE = ["product_id", "period", "setting"]
MOST_RIVALS = 200
"""Texts of a product that are weighed together. The work grows with the cube of this."""
STRANGERS = 8
"""Products that are compared with each other, where none has two texts."""
OPTIONAL = {"about": pl.String, "category": pl.String, "price": pl.Float64, "revenue": pl.Float64}


@dataclass(frozen=True)
class Comparisons:
    rows: pl.DataFrame
    """Evidence with the numbers `text_row`, `product_row` and `comparison`, and `past_rpm`."""
    texts: pl.DataFrame
    """`product_id, product_row, group, copy_id, text, views, sales`, in the order of `text_row`, and
    `all_views` from any traffic. No comparison spans two groups."""
    products: pl.DataFrame
    """`product_id, about, category, price, views, sales` from all traffic, in the order of `product_row`,
    and `worth`: what one sale counts for."""
    target: Target
    observational: bool
    within_products: bool

    def sales(self) -> Sales:
        return Sales(
            *(self.rows[name].cast(pl.Int64).to_numpy() for name in ("text_row", "comparison")),
            *(self.rows[name].cast(pl.Float64).to_numpy() for name in ("views", "sales", "past_rpm")),
        )


def arrange(evidence: pl.DataFrame, target: Target = "units") -> Comparisons:
    """Randomised texts where there are any; or else a product's own texts; or else texts across products."""
    evidence = evidence.filter(pl.col("views") > 0).with_columns(
        (pl.col(name) if name in evidence.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in OPTIONAL.items()
    )
    if evidence["text"].is_null().all():
        raise NotReadyError(
            "There are no views of any known text. Load some with `copylift import counts`, or with "
            "`copylift import catalog` and `copylift import events`. Where a description has changed, its "
            "views need a copy_id."
        )
    if not evidence.drop_nulls("text")["sales"].sum():
        raise NotReadyError(
            "No view has led to a sale yet, so there is nothing to learn from. Import orders."
        )
    evidence = _by_revenue(evidence) if target == "revenue" else evidence.with_columns(worth=1.0)
    known = _with_past_rpm(evidence).drop_nulls("text")
    for rows, together, observational in (
        (known.filter("randomized"), SIDE_BY_SIDE, False),
        (known, ["product_id"], True),
    ):
        if (rivals := _rivals(_by_product(_rivals(rows, together)), [*together, "group"]))["sales"].sum():
            return _numbered(
                evidence, rivals, [*together, "group"], target, observational, within_products=True
            )
    place = pl.col("product_id").hash(0).rank("dense") - 1
    if (rivals := _rivals(known.with_columns(group=place // STRANGERS), ["group"]))["sales"].sum():
        return _numbered(evidence, rivals, ["group"], target, True, within_products=False)
    raise NotReadyError(
        "No text that has sold has another to be compared with. Import views of other texts, best of the "
        "same product."
    )


def _by_revenue(evidence: pl.DataFrame) -> pl.DataFrame:
    """Revenue counted in the product's average units, so that it is about as noisy as a count."""
    sales, revenue = pl.col("sales"), pl.col("revenue")
    unknown = evidence.filter(sales > 0, revenue.is_null())
    if unknown.height or not evidence["revenue"].sum():
        where = f"Sales of product {unknown['product_id'][0]} have" if unknown.height else "No sale has"
        raise NotReadyError(
            f"{where} {'no' if unknown.height else 'any'} revenue. Import counts with a `revenue` column or "
            "orders with amounts, or train on units."
        )
    earned = pl.when(sales > 0).then(revenue.clip(0)).otherwise(0)
    average = earned.sum() / sales.sum()
    own = pl.when(earned.sum() > 0).then(average).over("product_id")
    worth = pl.coalesce(own, pl.when(pl.col("price") > 0).then("price"), average)
    return evidence.with_columns(worth=worth, sales=earned / worth)


def _rivals(rows: pl.DataFrame, together: list[str]) -> pl.DataFrame:
    return rows.filter(pl.col("copy_id").n_unique().over(together) > 1)


def _by_product(rows: pl.DataFrame) -> pl.DataFrame:
    """A group for each product. One with very many texts has several, and its latest stay together."""
    texts = (
        rows.group_by("product_id", "copy_id")
        .agg(last=_in_time_order(pl.col("period")).max())
        .sort("product_id", "last", "copy_id", descending=[False, True, False])
        .with_columns(part=pl.int_range(pl.len()).over("product_id") // MOST_RIVALS)
        .select("product_id", "copy_id", group=pl.struct("product_id", "part").rle_id())
    )
    return rows.join(texts, on=["product_id", "copy_id"], maintain_order="left")


def _with_past_rpm(evidence: pl.DataFrame) -> pl.DataFrame:
    past = (
        evidence.group_by("product_id", "period")
        .agg(pl.col("views", "sales").sum())
        .sort(_in_time_order(pl.col("period")))
        .select(
            "product_id",
            "period",
            past_rpm=(pl.col("sales").cum_sum() / pl.col("views").cum_sum()).shift().over("product_id"),
        )
    )
    return evidence.join(past, on=["product_id", "period"], maintain_order="left")


def _in_time_order(period: pl.Expr) -> pl.Expr:
    """Numbers padded to one width, so that week 9 comes before week 10."""
    return period.str.replace_all(r"\d+", "00000000$0").str.replace_all(r"0*(\d{9})", "$1")


def _numbered(
    evidence: pl.DataFrame,
    rows: pl.DataFrame,
    together: list[str],
    target: Target,
    observational: bool,
    within_products: bool,
) -> Comparisons:
    totals = pl.col("views", "sales").sum()
    facts = pl.col("about", "category", "price", "worth").first()
    products = evidence.group_by("product_id").agg(facts, totals).sort("product_id")
    rows = rows.join(
        products.select("product_id").with_row_index("product_row"), on="product_id", maintain_order="left"
    ).with_columns(
        group=_number("group"),
        comparison=_number(*together),
        text_row=_number("group", "product_id", "copy_id"),
    )
    shown = evidence.group_by("product_id", "copy_id").agg(all_views=pl.col("views").sum())
    texts = (
        rows.group_by("text_row")
        .agg(pl.col("product_id", "product_row", "group", "copy_id", "text").first(), totals)
        .join(shown, on=["product_id", "copy_id"])
    )
    return Comparisons(
        rows.drop("text", "about"), texts.sort("text_row"), products, target, observational, within_products
    )


def _number(*keys: str) -> pl.Expr:
    return pl.struct(keys).rank("dense").cast(pl.Int64) - 1
