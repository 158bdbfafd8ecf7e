"""How a product's exploring visitors are shared among its texts: top-two Thompson sampling."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from copylift.stats.moments import Floats

STEPS = 10_000
"""The hash that picks a text has this many values, so a probability is a whole number of them."""
FLOOR = 0.05
HOPELESS = 0.01
"""A text that has been shown is retired below this chance of being its product's best."""
DRAWS = 2000
DRAWS_AT_ONCE = 4_000_000


def evenly(candidates: pl.DataFrame) -> pl.DataFrame:
    """Add `probability` to rows of `product_id, copy_id`."""
    return _in_steps(candidates.with_columns(probability=1 / pl.len().over("product_id")))


def by_thompson(candidates: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Add `chance_best, probability` to rows of `product_id, copy_id, effect, effect_sd, views, is_live`.

    Retired texts are left out. The live text is never retired, since every other is measured against it.
    """
    best, size = pl.col("chance_best"), pl.len().over("product_id")
    # Half of the visitors get a draw's winner and half its strongest rival. Plain Thompson sampling would
    # spend nearly all on the leader, and so learn slowly whether it really leads.
    odds = best / (1 - best)
    as_rival = best * (odds.sum().over("product_id") - odds)
    share = (best + as_rival) / (best + as_rival).sum().over("product_id")
    floor = pl.min_horizontal(FLOOR, 0.5 / size)
    return _in_steps(
        _with_chance_best(candidates, seed)
        .filter(pl.col("is_live") | (pl.col("views") == 0) | (best >= HOPELESS))
        .with_columns(probability=floor + (1 - size * floor) * share)
    )


def _with_chance_best(candidates: pl.DataFrame, seed: int) -> pl.DataFrame:
    rows = candidates.sort("product_id", "copy_id")
    sizes = rows.select(pl.len().over("product_id")).to_series().to_numpy()
    mean, spread = rows["effect"].to_numpy(), rows["effect_sd"].to_numpy()
    chance, random = np.empty(len(rows)), np.random.default_rng(seed)
    for size in np.unique(sizes):
        places = np.flatnonzero(sizes == size).reshape(-1, size)
        # One set of draws serves every product, since each is judged alone.
        noise = random.standard_normal((DRAWS, size), np.float32)
        for part in np.array_split(places, places.size * DRAWS // DRAWS_AT_ONCE + 1):
            chance[part] = _share_of_wins(mean[part], spread[part], noise)
    return rows.with_columns(chance_best=chance)


def _share_of_wins(mean: Floats, spread: Floats, noise: NDArray[np.float32]) -> Floats:
    draws = mean[:, None].astype(np.float32) + spread[:, None].astype(np.float32) * noise
    size = mean.shape[1]
    winners = draws.argmax(-1) + size * np.arange(len(mean))[:, None]
    wins = np.bincount(winners.ravel(), minlength=mean.size).reshape(mean.shape)
    return np.asarray((wins + 0.5) / (DRAWS + size / 2 + 0.5))  # never quite 0 or 1


def _in_steps(rows: pl.DataFrame) -> pl.DataFrame:
    """Rounding the running total, not each share, keeps a product's sum at exactly 1."""
    edge = (pl.col("probability").cum_sum() * STEPS).round()
    steps = (edge - edge.shift(fill_value=0)).over("product_id")
    return rows.sort("product_id", "copy_id").with_columns(probability=(steps / STEPS).round(4))
