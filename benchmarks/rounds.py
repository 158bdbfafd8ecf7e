"""Five rounds in the simulated shop: the default, the published recipe, and Thompson sampling with no model.

python -m benchmarks.rounds [--seeds 5] [--traffic 1.0 0.1]

All three get the same shoppers and A/B test, and explore four drafts a product. As in the loop, the default
chooses its four from sixteen. The library's functions allot, learn, gate and decide, in memory. The drafts
are composed from each product's facts, alike for every seed, and no T5 is retrained. So this measures
exploring and selecting; `benchmarks.writer_learning` measures what retraining adds.
"""

import argparse
from dataclasses import asdict
from functools import cache
from random import Random

import numpy as np
import polars as pl
from scipy.special import digamma, polygamma
from scipy.stats import sem

from copylift.catalog.copy import with_copy_ids
from copylift.catalog.products import Product
from copylift.experiments.analysis import analyze
from copylift.loop.challenging import CHALLENGER_DRAFTS
from copylift.loop.drafting import DRAFTS_PER_CANDIDATE
from copylift.loop.exploring import HELD_OUT
from copylift.nets.encoder import CachingEncoder
from copylift.nets.pretrained import fetch
from copylift.settings import SMALL_ENCODER
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.demo import VISITS_PER_PRODUCT
from copylift.simulation.shop import Shop
from copylift.stats.allocation import by_thompson, evenly
from copylift.uplift.causal import check_scores
from copylift.uplift.fitting import fit_uplift
from copylift.uplift.gate import check_selection, value_of
from copylift.uplift.selection import top_texts
from copylift.writing.briefing import make_brief
from copylift.writing.composing import compose

ROUNDS, CANDIDATES = 5, 4
PERIODS, TEST = (range(3), range(3, 7)), range(7, 11)
TEXT = ["product_id", "copy_id", "text"]
CATALOG = generate_catalog(150)
PRODUCTS = [Product(key, title, text, {"category": kind}) for key, title, text, kind in CATALOG.iter_rows()]
FIRST = with_copy_ids(CATALOG.select("product_id", text="description"))[TEXT]
ABOUT = CATALOG.select("product_id", "category", about=pl.format("{}. {}", "title", "category"))


@cache
def drafts(name, count):
    chance = Random(name)
    briefs = [(product.product_id, make_brief(product.facts())) for product in PRODUCTS]
    rows = [(key, compose(brief, chance)) for key, brief in briefs for _ in range(count)]
    return with_copy_ids(pl.DataFrame(rows, ["product_id", "text"], orient="row"))[TEXT]


@cache
def encoder():
    return CachingEncoder(fetch(SMALL_ENCODER))


def traded(shop, allotted, days, visits, by=("visitor_id", "product_id")):
    """Each visitor's views and sales of each text, shown with the allotted probabilities."""
    edges = allotted.with_columns(edge=pl.col("probability").cum_sum().over("product_id")).sort("edge")

    def choose(asked):
        draws = asked.with_row_index().with_columns(edge=pl.struct(by).hash(days.start) % 10_000 / 1e4 + 5e-5)
        chosen = draws.sort("edge").join_asof(
            edges, on="edge", by="product_id", strategy="forward", check_sortedness=False
        )
        return chosen.sort("index").with_columns(
            experiment=None, arm=pl.col("^arm$") if "arm" in edges else None
        )

    events = shop.trade(choose, days, visits)
    sold = events.filter(type="order").select(event_id="order_id", sales="quantity")
    return (
        events.filter(type="view")
        .join(sold, on="event_id", how="left")
        .group_by("visitor_id", "product_id", "copy_id", "probability", "arm")
        .agg(views=pl.len().cast(pl.Int64), sales=pl.col("sales").sum())
        .with_columns(exploration_period=days.start)
    )


def as_evidence(seen, texts):
    totals = seen.group_by("exploration_period", "product_id", "copy_id").agg(pl.col("views", "sales").sum())
    return (
        totals.join(texts["copy_id", "text"], on="copy_id")
        .join(ABOUT, on="product_id")
        .with_columns(pl.col("sales").cast(float), period=pl.col("exploration_period").cast(str))
        .with_columns(setting=pl.lit("exploration"), randomized=True)
        .sort("product_id", "copy_id", "exploration_period")
        .drop("exploration_period")
    )


class Default:
    recipe, held_out, adapts, screens = "default", HELD_OUT, True, True

    def learn(self, evidence, seed):
        self.fit = fit_uplift(evidence, encoder(), self.recipe, seed)
        self.views = self.fit.texts["copy_id", "views"]

    def estimates(self, texts):
        scored = texts.hstack(self.fit.model.score(texts["product_id", "text"]))
        return scored.join(self.views, on="copy_id", how="left").with_columns(pl.col("views").fill_null(0))

    def drafts(self, name):
        if not self.screens or not hasattr(self, "fit") or not self.fit.report["better_than_chance"]:
            return drafts(name, CANDIDATES)
        more = drafts(f"more for {name}", CANDIDATES * (DRAFTS_PER_CANDIDATE - 1))
        pool = pl.concat([drafts(name, CANDIDATES), more]).unique("copy_id", maintain_order=True)
        return top_texts(self.estimates(pool), CANDIDATES)[TEXT]

    def allot(self, candidates, seed):
        learnt = self.adapts and hasattr(self, "views")
        return by_thompson(self.estimates(candidates), seed) if learnt else evenly(candidates)

    def passes(self, selected, live, slots, held_out, seed):
        expected = self.estimates(slots[TEXT].unique(maintain_order=True)).select("copy_id", rpm="score_a")
        value = value_of(selected, live, slots.join(expected, on="copy_id"), held_out)
        report = self.fit.report | {"causal_check": asdict(check_scores(self.fit.rows, False, seed))}
        return all(check.passed for check in check_selection(report, value))


class Paper(Default):
    recipe, held_out, adapts, screens = "paper", 0, False, False

    def passes(self, *_):
        return True


class NoModel(Paper):
    """A gamma prior at the product's own rate, as wide as this shop's texts really differ: a strong form."""

    adapts, prior_sales = True, 1 / 0.2**2

    def learn(self, evidence, seed):
        rate = (pl.col("sales").sum() / pl.col("views").sum()).over("product_id")
        expected = evidence.with_columns(expected=pl.col("views") * rate)
        self.views = expected.group_by("copy_id").agg(pl.col("views", "sales", "expected").sum())

    def estimates(self, texts):
        own = texts.join(self.views, on="copy_id", how="left").fill_null(0)
        shape, rate = ((own[name] + self.prior_sales).to_numpy() for name in ("sales", "expected"))
        effect, spread = digamma(shape) - np.log(rate), np.sqrt(polygamma(1, shape))
        # A text that nobody has seen cannot be told from any other, so it is never selected.
        uplift = pl.when(pl.col("views") > 0).then(pl.Series(shape / rate)).otherwise(0)
        return own.with_columns(effect=effect, effect_sd=spread, uplift=uplift)


def wins(shop, live, challenger, days, visits):
    arms = [texts[TEXT].with_columns(arm=pl.lit(arm)) for arm, texts in (("a", live), ("b", challenger))]
    seen = traded(shop, pl.concat(arms).with_columns(probability=0.5), days, visits, by=["visitor_id"])
    visitors = seen.group_by("visitor_id", "arm").agg(pl.col("views", "sales").sum())
    return analyze(visitors, arm="arm", control="a", metrics=["sales/views"]).results[0].interval[0] > 0


def play(method, seed, visits, rounds=ROUNDS):
    """After each round, the true lift so far, and the shop with its live copy, selection and slots."""
    shop, live, selected, texts, seen = Shop(PRODUCTS, seed), FIRST, FIRST, FIRST, []
    for number in range(rounds):
        *periods, test = (range(14 * number + d.start, 14 * number + d.stop) for d in (*PERIODS, TEST))
        candidates = pl.concat([method.drafts(f"round {number}"), live, selected])
        candidates = candidates.unique("copy_id", maintain_order=True)
        candidates = candidates.with_columns(is_live=pl.col("copy_id").is_in(live["copy_id"].implode()))
        texts, slots = pl.concat([texts, candidates[TEXT]]).unique("copy_id"), []
        is_held_out = (pl.col("exploration_period") >= periods[0].start) & (
            pl.col("visitor_id").hash(number) % 1000 < 1000 * method.held_out
        )
        for days in periods:
            allotted = method.allot(candidates, seed + days.start)[*TEXT, "probability"]
            slots.append(allotted.with_columns(exploration_period=days.start))
            seen.append(traded(shop, allotted, days, visits))
            if method.adapts or days == periods[-1]:
                method.learn(as_evidence(pl.concat(seen).filter(~is_held_out), texts), seed)

        best = top_texts(method.estimates(candidates))[TEXT]
        explored = shop, live, best, pl.concat(slots)
        if method.passes(best, live, pl.concat(slots), pl.concat(seen[-2:]).filter(is_held_out), seed):
            selected = best
            rivals = pl.concat([drafts(f"challenge {number}", CHALLENGER_DRAFTS), selected, live])
            challenger = top_texts(method.estimates(rivals.unique("copy_id", maintain_order=True)))[TEXT]
            live = challenger if wins(shop, live, challenger, test, visits) else live
        yield shop.true_rpm(live) / shop.true_rpm(FIRST) - 1, explored


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument(
        "--traffic", type=float, nargs="+", default=[1.0, 0.1], help="a share of the demo's for each product"
    )
    options = parser.parse_args()
    for traffic in options.traffic:
        compare(round(VISITS_PER_PRODUCT * len(PRODUCTS) * traffic), options)


def compare(visits, options):
    means = {}
    print(f"Simulated: the true lift of the live copy after each round, at {visits:,} visits a day")
    for method in (Default, Paper, NoModel):
        finals = []
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            lifts = [lift for lift, _ in play(method(), seed, visits)]
            print(f"  {method.__name__:<8} seed {seed}", *(f"{lift:+7.1%}" for lift in lifts), flush=True)
            finals.append(lifts[-1])
        means[method] = np.mean(finals)
        print(f"{method.__name__}: {means[method]:+.1%}, standard error {sem(finals):.1%}")
    for peer in (Paper, NoModel):
        print(
            f"Default / {peer.__name__}: "
            + (f"{means[Default] / means[peer]:.2f}×" if means[peer] > 0 else "no lift")
        )


if __name__ == "__main__":
    main()
