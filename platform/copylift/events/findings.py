"""What an import's rows show besides the events themselves: sign-ins, products, days and gaps.

Duplicates count here too, so that an import stands on its own if an earlier one is undone.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.events.appending import SeenFilter
from copylift.events.rows import NAME, ORDER_ALIAS, SKU
from copylift.events.turns import TURN
from copylift.files.tables import ROW
from copylift.store.bulk import copy_in, insert_new, stage
from copylift.store.database import take_turn
from copylift.store.imports import OpenImport
from copylift.store.schema.catalog import product_aliases, products
from copylift.store.schema.events import loaded_days, order_aliases, seen_products, sign_ins, stale_imports

MOST_TYPES = 50


@dataclass(frozen=True)
class Survey:
    """Of one batch."""

    records: int
    span: tuple[datetime, datetime]
    days: set[date]
    types: dict[str, int]
    gaps: dict[str, int]
    amounts: dict[str | None, Decimal]
    products: pl.DataFrame
    sign_ins: pl.DataFrame
    order_aliases: pl.DataFrame
    lines: pl.DataFrame  # each order line's order, and a hash of that and its product


def survey_rows(rows: pl.DataFrame) -> Survey:
    view, order = pl.col("type") == "view", pl.col("type") == "order"
    nameless, of_nothing = pl.col("visitor_id").is_null(), pl.col("product_id").is_null()
    moment, lazy = pl.col("occurred_at"), rows.lazy()
    records = rows[ROW].n_unique()
    counted = pl.len() if records == rows.height else pl.col(ROW).n_unique()
    gaps, span, days, types, amounts, seen, signed_in, aliases, lines = pl.collect_all(
        [
            lazy.select(
                bots=pl.col("bot").count(),
                nameless_views=(view & nameless).sum(),
                nameless_orders=(order & nameless).sum(),
                views_of_nothing=(view & of_nothing).sum(),
                orders_of_nothing=(order & of_nothing).sum(),
                views_without_copy=(view & pl.col("copy_id").is_null()).sum(),
                unpriced_orders=(order & pl.col("amount").is_null()).sum(),
            ),
            lazy.select(first=moment.min(), last=moment.max()),
            lazy.select(moment.dt.replace_time_zone(None).dt.date().unique()),
            lazy.group_by("type").agg(records=counted).top_k(MOST_TYPES, by="records"),
            lazy.filter(order).group_by("currency").agg(pl.col("amount").sum()),
            _distinct_products(
                lazy.select(seen_id="product_id", sku=SKU, name=NAME).drop_nulls("seen_id").unique()
            ),
            lazy.filter(pl.col("user_id") != pl.col("visitor_id"), pl.col("bot").is_null())
            .group_by("visitor_id", "user_id")
            .agg(moment.min()),
            lazy.select("order_id", alias=ORDER_ALIAS).filter(pl.col("alias") != pl.col("order_id")).unique(),
            lazy.select("type", "order_id", "product_id")
            .filter(order)
            .select("order_id", key=pl.struct("order_id", "product_id").hash()),
        ]
    )
    return Survey(
        records,
        span.row(0),
        set(days.to_series()),
        dict(types.iter_rows()),
        gaps.row(0, named=True),
        dict(amounts.iter_rows()),
        seen,
        signed_in,
        aliases,
        lines,
    )


class Findings:
    """Of a whole import."""

    def __init__(self, opened: OpenImport) -> None:
        self._connection, self._import_id = opened.connection, opened.import_id
        self._days: set[date] = set()
        self._products = pl.DataFrame(schema=dict.fromkeys(("seen_id", "sku", "name"), pl.String))
        self.span: list[datetime] = []
        self.types: Counter[str] = Counter()
        self.gaps: Counter[str] = Counter()
        self.amounts: dict[str | None, Decimal] = {}
        self.unknown_products = 0
        self._lines = SeenFilter()
        self.recurring_orders = pl.DataFrame(schema={"order_id": pl.String})  # may list a product twice

    def add(self, survey: Survey) -> None:
        self.span = [min(*self.span, *survey.span), max(*self.span, *survey.span)]
        keys = survey.lines["key"]
        self.recurring_orders.extend(
            survey.lines.filter(self._lines.note(keys) | keys.is_duplicated()).drop("key")
        )
        self._days |= survey.days
        self.types.update(survey.types)
        self.gaps.update(survey.gaps)
        for currency, amount in survey.amounts.items():
            self.amounts[currency] = self.amounts.get(currency, 0) + amount
        self._products = _distinct_products(pl.concat([self._products, survey.products]).lazy()).collect()
        if survey.sign_ins.height:
            copy_in(self._connection, sign_ins, survey.sign_ins.with_columns(import_id=self._import_id))
        if survey.order_aliases.height:
            insert_new(self._connection, order_aliases, survey.order_aliases)

    def store(self, count_unknown: bool = True) -> None:
        """Last of all, since from here on a refresh waits for this import."""
        if not self._days:
            return
        take_turn(self._connection, TURN)  # a refresh updates the same products, in another order
        days = [{"import_id": self._import_id, "day": day} for day in self._days]
        self._connection.execute(insert(loaded_days).on_conflict_do_nothing(), days)
        self._connection.execute(
            insert(stale_imports).on_conflict_do_nothing(), {"import_id": self._import_id}
        )

        staged = stage(self._connection, seen_products, self._products)
        # Or the upsert would lock, and so rewrite, every known product's row.
        known = sa.exists().where(
            seen_products.c.seen_id == staged.c.seen_id,
            *(
                staged.c[name].is_(None) | (staged.c[name] == seen_products.c[name])
                for name in ("sku", "name")
            ),
        )
        statement = insert(seen_products).from_select(self._products.columns, sa.select(staged).where(~known))
        old, new = seen_products.c, statement.excluded
        least = {name: sa.func.least(old[name].collate("C"), new[name]) for name in ("sku", "name")}
        differs = sa.or_(*(value.is_distinct_from(old[name]) for name, value in least.items()))
        self._connection.execute(
            statement.on_conflict_do_update(index_elements=["seen_id"], set_=least, where=differs)
        )
        if count_unknown:
            self._count_unknown(staged)

    def _count_unknown(self, staged: sa.Table) -> None:
        matches = [
            (key, code)
            for key in (products.c.product_id, product_aliases.c.alias)
            for code in staged.c["seen_id", "sku"]
        ]
        unknown = [
            ~sa.exists().where(key == code)
            for key, code in [*matches, *((products.c.title, name) for name in staged.c["seen_id", "name"])]
        ]
        count = sa.select(sa.func.count()).select_from(staged).where(*unknown)
        self.unknown_products = self._connection.execute(count).scalar_one()


def _distinct_products(seen: pl.LazyFrame) -> pl.LazyFrame:
    """The least SKU and name, so that the order of arrival does not matter."""
    return seen.group_by("seen_id").agg(pl.col("sku", "name").min())
