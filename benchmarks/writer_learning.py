"""Does T5 learn what sells? The true RPM of its texts, in the simulated shop, for products it never saw.

A first writer drafts candidates, and each is given its true effect plus noise, as an uplift model would
estimate it. The writer is then retrained on each product's winner (plain), on the winner against the loser
(preference), or on a text chosen at random.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.writer_models import generated_products
from copylift.catalog.importing import load_catalog
from copylift.nets.t5_decoding import Decoders
from copylift.settings import Settings
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.shop import Shop
from copylift.store.models import read_models
from copylift.store.workspace import open_workspace
from copylift.writing.drafting import Order
from copylift.writing.training import retrain_writer, train_first_writer
from copylift.writing.writer import PASSED, Writer, draw

PRODUCTS, HELD_OUT, DRAFTS, EXAMPLES = 200, 150, 4, 800
NOISE = 0.15
"""Of an estimate of a text's log RPM."""


def retrained(workspace, parent, selected):
    """Whether or not it is promoted."""
    retrain_writer(workspace, parent, selected)
    with workspace.engine.connect() as connection:
        return read_models(connection, "writer")[-1]


def first_drafts(workspace, model, products):
    return draw(Decoders(model.path(workspace), 0), products, Order(DRAFTS, redraws=0))


def mean_rpm(drafts, shop):
    shown = drafts.filter("available")
    by_product = shown.with_columns(shop.effects(shown)).group_by("product_id")
    return by_product.agg(pl.col("effect").exp().mean())["effect"].mean()


def summary(drafts):
    return f"{drafts.select(PASSED.mean()).item():.1%} pass, {drafts['different'].mean():.1%} different"


def winners_and_losers(candidates, shop, seed):
    noise = np.random.default_rng(seed).normal(0, NOISE, candidates.height)
    ranked = candidates.with_columns(uplift=shop.effects(candidates) + noise).sort("product_id", "uplift")
    return ranked.group_by("product_id", maintain_order=True).agg(
        pl.col("text", "uplift").last(), loser=pl.col("text").first()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="of the shoppers' tastes")
    seeds, products = parser.parse_args().seeds, generated_products(PRODUCTS + HELD_OUT)
    learnt, held_out = products[:PRODUCTS], products[PRODUCTS:]
    with (
        tempfile.TemporaryDirectory() as home,
        open_workspace(Settings(home=Path(home), database_url=None, writer_examples=EXAMPLES)) as workspace,
    ):
        load_catalog(workspace, generate_catalog(PRODUCTS), "benchmark")
        first = train_first_writer(workspace)
        candidates = Writer(workspace).draft(learnt, DRAFTS).filter("available")
        drawn = candidates.sample(fraction=1, shuffle=True, seed=0).unique("product_id", maintain_order=True)
        before, control = (
            first_drafts(workspace, m, held_out) for m in (first, retrained(workspace, first, drawn))
        )
        print(
            f"Simulated. First writer: {summary(before)}. Retrained at random: {summary(control)}", flush=True
        )
        for seed in seeds:
            shop = Shop(products, seed)
            pairs = winners_and_losers(candidates, shop, seed)
            for name, selected in (("plain", pairs.drop("loser")), ("preference", pairs)):
                model = retrained(workspace, first, selected)
                after = first_drafts(workspace, model, held_out)
                lifts = [mean_rpm(after, shop) / mean_rpm(other, shop) - 1 for other in (before, control)]
                print(
                    f"seed {seed}, {name}: {lifts[0]:+.1%} over the first, {lifts[1]:+.1%} over random; "
                    f"{summary(after)}; {model.report['held_back'] or 'promoted'}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
