"""Scoring a writer on held-out products, and deciding whether it may replace its parent."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from copylift.catalog.products import Product
from copylift.nets.t5_decoding import Decoders
from copylift.writing.drafting import Order
from copylift.writing.writer import PASSED, draw

DRAWS = 4
STANDARD_ERRORS = 2.0
"""A fall must be this clear, or sampling noise would hold back every second writer."""
FAULTS = {"truthful": "writes less truthfully", "variety": "writes with less variety"}


def score_writer(folder: Path, products: Sequence[Product], order: Order) -> pl.DataFrame:
    """For each product, the shares of first drafts that are `truthful`, and clearly different (`variety`)."""
    drawn = draw(Decoders(folder, order.seed), products, replace(order, count=DRAWS, redraws=0))
    return drawn.group_by("product_id").agg(truthful=PASSED.mean(), variety=pl.col("different").mean())


def mean_scores(scores: pl.DataFrame) -> dict[str, float | None]:
    return scores.select(pl.col(*FAULTS).mean()).row(0, named=True)


def find_regression(scores: pl.DataFrame, parent_scores: pl.DataFrame) -> str | None:
    """Why the writer is worse than its parent on the same products, or None."""
    both = scores.join(parent_scores, on="product_id", suffix="_before")
    for name, fault in FAULTS.items():
        change = pl.col(name) - pl.col(f"{name}_before")
        error = (change.std() / pl.len().sqrt()).fill_null(0)
        if both.select(change.mean() + STANDARD_ERRORS * error < 0).item():
            now, before = both.select(pl.col(name, f"{name}_before").mean()).row(0)
            return f"{fault} than its parent: {now:.1%} against {before:.1%}"
    return None
