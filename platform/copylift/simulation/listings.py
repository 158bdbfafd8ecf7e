"""A simulated shop's listings, where a product's title decides whether its page is opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from math import ceil
from random import Random

import numpy as np
import polars as pl

from copylift.catalog.adding import add_copy
from copylift.catalog.copy import read_copy
from copylift.catalog.importing import load_catalog
from copylift.catalog.products import Product, read_products
from copylift.catalog.queue import Selection
from copylift.catalog.review import decide_all
from copylift.checks.title_words import Title
from copylift.events.loading import load_events
from copylift.events.rollups import refreshed
from copylift.experiments import lifecycle
from copylift.experiments.proposing import propose_test
from copylift.experiments.readout import read_out
from copylift.experiments.report import Readout
from copylift.serving.storefront import Storefront
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.shop import CASUAL, DAY, KEEN, KEEN_EVERY, OPENING, TWO_UNITS
from copylift.store.workspace import Workspace
from copylift.writing.shortening import shorten

LISTED = 6
"""Products on the page that each visit begins with."""
MEDIAN_OPENING, MEDIAN_BUYING, SPREAD = 0.1, 0.14, 0.3
RETURNING_SHARE = 0.2
EASY_LENGTH, EACH_CHARACTER, OWN_APPEAL = 15, 0.04, 0.1
"""On the log of the chance to be opened: the cost of each character past a length, and a title's own part."""
DISAPPOINTED = 0.2
"""The share of a title's gain in views that it loses again in sales for each view."""
TEST_DAYS, WINDOW_DAYS, WIDTH = 6, 1, 20

Choose = Callable[[pl.DataFrame], pl.DataFrame]


class Listings:
    def __init__(self, products: Sequence[Product], seed: int, *, no_effect: bool = False) -> None:
        self._seed, self._no_effect = seed, no_effect
        chance, count = np.random.default_rng([seed, 1]), len(products)
        popularity = chance.lognormal(0, 1, count)
        self._products = pl.DataFrame(
            {
                "product_id": [product.product_id for product in products],
                "title": [product.title for product in products],
                "popularity": popularity / popularity.sum(),
                "opening": (MEDIAN_OPENING * chance.lognormal(0, SPREAD, count)).clip(0, 0.25),
                "buying": (MEDIAN_BUYING * chance.lognormal(0, SPREAD, count)).clip(0, 0.25),
                "price": chance.lognormal(3.5, 0.6, count).round(2),
            }
        )

    def true_sales(self, titles: pl.DataFrame) -> float:
        """For each visit, where rows of `product_id, text` stand in for those products' own titles."""
        shown = self._chances(self._products.join(titles["product_id", "text"], "product_id", "left"))
        return (
            LISTED * (1 + TWO_UNITS) * float((shown["popularity"] * shown["opening"] * shown["buying"]).sum())
        )

    def trade(self, choose: Choose, days: range, visits_a_day: int) -> pl.DataFrame:
        """The impressions, views and orders of some days, counted from the opening."""
        chance = np.random.default_rng([self._seed, 2, days.start])
        visit = np.arange(days.start * visits_a_day, days.stop * visits_a_day)
        earlier = (visit - chance.exponential(visits_a_day, len(visit))).astype(np.int64)
        returns = (chance.random(len(visit)) < RETURNING_SHARE) & (earlier >= 0)
        visitor = np.where(returns, earlier, visit).repeat(LISTED)
        listed = chance.choice(self._products.height, len(visitor), p=self._products["popularity"].to_numpy())
        seen = self._products[listed].with_columns(
            event_id=f"listing-{days.start}-" + pl.int_range(len(visitor)).cast(pl.String),
            timestamp=pl.lit(OPENING) + pl.Series(visit.repeat(LISTED)) * pl.lit(DAY / visits_a_day),
            visitor_id=f"l{self._seed}-" + pl.Series(visitor).cast(pl.String),
            keenness=np.where(visitor % KEEN_EVERY == 0, KEEN, CASUAL),
        )
        seen = self._chances(choose(seen))
        opened = seen.filter(chance.random(seen.height) < seen["opening"].to_numpy())
        bought = opened.filter(
            chance.random(opened.height) < (opened["buying"] * opened["keenness"]).to_numpy()
        )
        quantity = pl.Series(1 + (chance.random(bought.height) < TWO_UNITS))

        def events(rows: pl.DataFrame, kind: str, minutes: int, *kept: str, **more: pl.Expr) -> pl.DataFrame:
            later, named = pl.col("timestamp") + timedelta(minutes=minutes), pl.col("event_id") + kind
            return rows.select(named, later, "visitor_id", "product_id", *kept, type=pl.lit(kind), **more)

        paid = {
            "order_id": pl.col("event_id"),
            "amount": pl.col("price") * quantity,
            "currency": pl.lit("USD"),
        }
        parts = [
            events(seen, "impression", 0, "copy_id", "experiment", "arm"),
            events(opened, "view", 1),
            events(bought.with_columns(quantity=quantity), "order", 10, "quantity", **paid),
        ]
        return pl.concat(parts, how="diagonal")

    def _chances(self, shown: pl.DataFrame) -> pl.DataFrame:
        """`opening` and `buying` under the row's `text`, or under its own title where that is null."""
        titles = shown.select("product_id", "title", "text").unique()
        gains = [
            0.0 if text is None or self._no_effect else self._appeal(key, text) - self._appeal(key, title)
            for key, title, text in titles.iter_rows()
        ]
        titles = titles.drop("title").with_columns(gain=pl.Series(gains).clip(-1, 1))
        return shown.join(
            titles, ["product_id", "text"], nulls_equal=True, maintain_order="left"
        ).with_columns(
            pl.col("opening") * pl.col("gain").exp(),
            (pl.col("buying") * (-DISAPPOINTED * pl.col("gain")).exp()).clip(0, 1 / KEEN),
        )

    def _appeal(self, product_id: str, title: str) -> float:
        own = Random(f"{self._seed} listing {product_id} {title}").gauss(0, OWN_APPEAL)
        return own - EACH_CHARACTER * max(0, len(title) - EASY_LENGTH)


@dataclass(frozen=True)
class TitleTrial:
    readout: Readout
    true_lift: float
    """Of sales per visitor."""


def run_title_test(
    workspace: Workspace,
    key: str = "short-titles",
    visitors: int = 20_000,
    seed: int = 0,
    *,
    no_effect: bool = False,
) -> TitleTrial:
    """Offer short titles, approve them, and test them to a verdict. An empty workspace gets products."""
    with workspace.engine.connect() as connection:
        products = read_products(connection)
    if not products:
        load_catalog(workspace, generate_catalog(60, seed), "simulated shop")
        return run_title_test(workspace, key, visitors, seed, no_effect=no_effect)
    rows = [(one.product_id, shorten(Title(one.title, one.facts().pairs), WIDTH)) for one in products]
    with refreshed(workspace) as connection:
        add_copy(
            connection, pl.DataFrame(rows, ["product_id", "text"], orient="row"), "generated", "short_title"
        )
        decide_all(connection, Selection(field="short_title"), "approve", "simulated shop")
        propose_test(
            connection, key, "short_title", seed=f"{key} {seed}", visitors=visitors, window_days=WINDOW_DAYS
        )
        lifecycle.start(connection, key, OPENING)
        live, new = read_copy(connection, field="short_title"), read_copy(connection, key)

    shop = Listings(products, seed, no_effect=no_effect)
    choose = partial(Storefront(workspace).choose, field="short_title")
    visits_a_day = ceil(visitors / TEST_DAYS / (1 - RETURNING_SHARE))
    days = range(TEST_DAYS + WINDOW_DAYS + 2)
    load_events(workspace, [shop.trade(choose, days, visits_a_day)], "simulated listings")
    challenger = pl.concat([new, live]).unique("product_id", keep="first")
    true_lift = shop.true_sales(challenger) / shop.true_sales(live) - 1
    return TitleTrial(read_out(workspace, key, OPENING + len(days) * DAY), true_lift)
