"""Counts with planted effects."""

from functools import cache

import numpy as np
import polars as pl

from copylift.nets.encoder import CachingEncoder
from copylift.nets.pretrained import fetch
from copylift.settings import SMALL_ENCODER
from copylift.uplift.fitting import fit_uplift

THINGS = ["mug", "lamp", "scarf", "chair", "kettle", "boot", "rug", "clock"]


def counts(effects, *, appeal=None, products=40, views=4000, seed=0):
    """Each product shows "A <word> <thing>." for each word, which multiplies its RPM."""
    chance = np.random.default_rng(seed)
    rows = []
    for number in range(products):
        thing = THINGS[number % len(THINGS)]
        rpm = appeal(number) if appeal else 0.03 * chance.lognormal(0, 0.6)
        for word, effect in (effects(number) if callable(effects) else effects).items():
            sales = chance.poisson(views * rpm * effect)
            rows.append((f"p{number}", thing, f"A {word} {thing}.", views, sales))
    return pl.DataFrame(rows, ["product_id", "title", "text", "views", "sales"], orient="row")


@cache
def encoder():
    return CachingEncoder(fetch(SMALL_ENCODER))


def fitted(table, *, randomized=True, **options):
    evidence = table.with_columns(
        pl.col("sales").cast(pl.Float64),
        about="title",
        copy_id=pl.format("{} {}", "product_id", "text"),
        period=pl.col("period").cast(pl.String) if "period" in table.columns else pl.lit(""),
        setting=pl.lit(""),
        randomized=randomized,
    )
    return fit_uplift(evidence, encoder(), **options)


def lift(fit, text, other, **product):
    scores = fit.model.score(pl.DataFrame({"about": "vase", "text": [text, other]} | product))["score_a"]
    return scores[0] / scores[1] - 1
