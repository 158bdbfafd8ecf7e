"""The processor time and memory of `uplift train` as the catalog grows.

python -m benchmarks.uplift_scale [--products 10000 100000]

Each made-up product has a title and two texts, all distinct and only a few words long, so that the encoder,
whose time grows with the tokens read, hides as little as it can of everything else.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from benchmarks.commands import copylift
from copylift.nets.pretrained import fetch
from copylift.settings import Settings

VIEWS, WORDS = 300, 3000


def counts(products):
    """Some words sell better than others."""
    chance = np.random.default_rng(0)
    tokenizer = Tokenizer.from_file(str(fetch(Settings().encoder_model) / "tokenizer.json"))
    known = sorted(word for word in tokenizer.get_vocab() if word.isascii() and word.isalpha())
    words, effects = pl.Series(chance.choice(known, WORDS, replace=False)), chance.normal(0, 0.1, WORDS)

    def phrases(count):
        first, second = np.divmod(chance.choice(WORDS**2, count, replace=False), WORDS)
        return words.gather(first) + " " + words.gather(second), effects[first] + effects[second]

    (titles, _), (texts, effect) = phrases(products), phrases(2 * products)
    product = np.arange(2 * products) // 2
    sales = chance.poisson(VIEWS * chance.lognormal(-3.5, 0.6, products)[product] * np.exp(effect))
    return pl.DataFrame(
        {
            "product_id": product,
            "title": titles.gather(product),
            "text": texts,
            "views": VIEWS,
            "sales": sales,
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, nargs="+", default=[10_000, 100_000])
    first = None
    for products in parser.parse_args().products:
        with tempfile.TemporaryDirectory() as scratch:
            home, table = Path(scratch, "home"), Path(scratch, "counts.csv")
            counts(products).write_csv(table)
            copylift(home, "import", "counts", table, "--randomized")
            command = [sys.executable, "-m", "copylift_services", "uplift", "train", "--json"]
            environment = os.environ | {"COPYLIFT_HOME": str(home)}
            training = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
            report = json.load(training.stdout)
            *_, usage = os.wait4(training.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime
        first = first or seconds / products
        print(
            f"{products:,} products: {seconds:.0f} s, {seconds / products / first:.2f}× the first's for each "
            f"product; peak {usage.ru_maxrss * 1024 / 1e9:.2f} GB; lift {report['top_lift']:+.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
