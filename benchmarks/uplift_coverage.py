"""Whether the uplift model knows when it does not know, in the simulated shop.

python -m benchmarks.uplift_coverage [--seeds 15]

It prints how often intervals on uplift over the live text hold the truth, how often texts that do nothing
pass as better than chance, and what is made of length where better products merely have longer texts.
"""

import argparse

import numpy as np
import polars as pl

from benchmarks.rounds import (
    ABOUT,
    CANDIDATES,
    FIRST,
    PERIODS,
    PRODUCTS,
    TEXT,
    as_evidence,
    drafts,
    encoder,
    traded,
)
from copylift.simulation.demo import MOST_VISITS
from copylift.simulation.shop import Shop
from copylift.stats.allocation import by_thompson, evenly
from copylift.uplift.fitting import fit_uplift

LIVE = FIRST.select("product_id", live_text="text")


def candidates():
    texts = pl.concat([FIRST, drafts("tried", CANDIDATES)]).unique("copy_id", maintain_order=True)
    return texts.with_columns(is_live=pl.col("copy_id").is_in(FIRST["copy_id"].implode()))


def explored(shop, visits, seed):
    """The fit after a period of even shares and one of Thompson sampling."""
    texts, seen = candidates(), []
    allotted = evenly(texts)
    for days in PERIODS:
        seen.append(traded(shop, allotted[*TEXT, "probability"], days, visits))
        fit = fit_uplift(as_evidence(pl.concat(seen), texts), encoder(), seed=seed)
        scored = texts.hstack(fit.model.score(texts)).join(fit.texts["copy_id", "views"], "copy_id", "left")
        allotted = by_thompson(scored.with_columns(pl.col("views").fill_null(0)), seed)
    return fit


def coverage(shop, fit, texts):
    texts = texts.join(LIVE, on="product_id").filter(pl.col("text") != pl.col("live_text"))
    truth = (shop.effects(texts) - shop.effects(texts.select("product_id", text="live_text"))).exp() - 1
    scores = fit.model.score(texts)
    return truth.is_between(scores["over_live_low"], scores["over_live_high"]).mean()


def confounded(seed, randomized):
    """A product's appeal decides how long its texts are, and nothing about a text changes its sales."""
    chance = np.random.default_rng(seed)
    appeal = ABOUT.with_columns(appeal=chance.normal(size=ABOUT.height))
    pool = pl.concat([drafts("tried", CANDIDATES), drafts("untried", CANDIDATES)]).unique("copy_id")
    ranked = pool.join(appeal, on="product_id").sort("product_id", pl.col("text").str.len_chars(), "copy_id")
    shown = 3 if randomized else 1
    first = ((pl.col("appeal") + 2) / 4 * (pl.len() - shown)).round().clip(0, pl.len() - shown)
    texts = ranked.filter((pl.int_range(pl.len()) - first).is_between(0, shown - 1).over("product_id"))
    sales = chance.poisson(2000 * 0.025 * np.exp(0.6 * texts["appeal"].to_numpy()))
    evidence = texts.with_columns(
        views=2000, sales=sales.astype(float), period=pl.lit(""), setting=pl.lit(""), randomized=randomized
    )
    fit = fit_uplift(evidence, encoder(), seed=seed)
    length = fit.properties.filter(category="", property="twice the length").row(0, named=True)
    return length | fit.report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--first-seed", type=int, default=201)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    print("Simulated. 95% intervals on uplift over the live text hold the truth:")
    for traffic in (1, 0.1):
        shares = []
        for seed in seeds:
            shop = Shop(PRODUCTS, seed)
            fit = explored(shop, round(MOST_VISITS * traffic), seed)
            shares.append([coverage(shop, fit, drafts(name, CANDIDATES)) for name in ("tried", "untried")])
        for name, share in zip(("tried", "untried"), np.transpose(shares), strict=True):
            spread = f"seeds {share.min():.1%} to {share.max():.1%}"
            print(
                f"  {traffic:4.0%} of the demo's traffic, {name} texts: {share.mean():.1%} ({spread})",
                flush=True,
            )

    for randomized in (True, False):
        runs = pl.DataFrame(
            [confounded(seed, randomized) for seed in range(seeds.start, seeds.start + 2 * len(seeds))]
        )
        found = ((runs["low"] > 0) | (runs["high"] < 0)).sum()
        print(
            f"Length does nothing, {'' if randomized else 'not '}randomised, {runs.height} runs: twice the "
            f"length is put at {runs['uplift'].mean():+.1%}, and its interval leaves out zero in {found}; "
            f"{runs['better_than_chance'].sum()} are better than chance, "
            f"{runs['observational'].sum()} observational",
            flush=True,
        )


if __name__ == "__main__":
    main()
