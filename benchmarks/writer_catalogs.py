"""Copy for held-out products of three real catalogs, through the commands and with default settings.

A writer is trained on one half of a catalog. The other half, which shares no description with it, is then
imported and written for. Give `--keep` a folder to keep the workspaces, and to reuse their writers.
"""

import argparse
import json
import tempfile
import time
import zlib
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path
from random import Random

import polars as pl

from benchmarks.commands import copylift
from copylift.catalog.importing import read_catalog
from copylift.catalog.products import Product
from copylift.checks.similarity import count_different

CATALOGS = {
    "myntra": "catalog/myntra_catalog.csv.gz",
    "flipkart": "catalog/flipkart_1050.csv.gz",
    "shopify": "exports/shopify_fashion.csv",
}
MOST_HELD_OUT = 1000


def read_file(path):
    rows = pl.concat(read_catalog(path))["product_id", "title", "description", "attributes"].iter_rows()
    return [Product(key, title, text or "", json.loads(attributes)) for key, title, text, attributes in rows]


def halves(products):
    """Products that share a description stay together."""
    held_out = {p.product_id for p in products if zlib.crc32(p.description.encode()) % 2}
    return [p for p in products if p.product_id not in held_out], [
        p for p in products if p.product_id in held_out
    ]


def load(home, products, prefix):
    """The prefix puts held-out products first, where `write --limit` finds them."""
    rows = [
        {**p.attributes, "product_id": prefix + p.product_id, "title": p.title, "description": p.description}
        for p in products
    ]
    pl.DataFrame(rows, infer_schema_length=None).write_csv(home / "products.csv")
    copylift(home, "import", "catalog", home / "products.csv")


def has_three_apart(texts):
    """A second measure, on whole texts with titles and kept statements: under 70% of words shared."""
    words = [text.lower().split() for text in texts]
    return any(
        all(SequenceMatcher(None, one, other).ratio() < 0.7 for one, other in combinations(three, 2))
        for three in combinations(words, 3)
    )


def measure(name, products, home):
    learnt, held_out = halves(products)
    held_out = Random(0).sample(held_out, min(MOST_HELD_OUT, len(held_out)))
    home.mkdir(parents=True, exist_ok=True)
    if not copylift(home, "writer", "list"):
        load(home, learnt, "b")
        start = time.perf_counter()
        copylift(home, "writer", "train")
        print(
            f"{name}: trained on {len(learnt):,} products in {time.perf_counter() - start:.0f} s", flush=True
        )
        load(home, held_out, "a")
    start = time.perf_counter()
    report = copylift(home, "write", "--limit", len(held_out), "--out", home / "drafts.parquet")
    seconds = time.perf_counter() - start
    drafts = pl.read_parquet(home / "drafts.parquet").filter("available")
    texts = dict(drafts.group_by("product_id").agg("text").iter_rows())
    own = [(p, [t for t in texts.get("a" + p.product_id, []) if t != p.description]) for p in held_out]
    shares = {
        "one available text": [bool(written) for _, written in own],
        "three clearly different": [count_different(written, p.facts()) >= 3 for p, written in own],
        "three under 70% alike": [has_three_apart(written) for _, written in own],
    }
    print(
        f"{name}, {len(held_out):,} products:",
        "; ".join(f"{k} {sum(v) / len(v):.1%}" for k, v in shares.items()),
    )
    if not report["unchanged"]:
        print(
            f"  before any retry {report['first_pass_rate']:.1%} pass, "
            f"{report['first_available_rate']:.1%} without near-copies; "
            f"{report['texts'] / seconds:.0f} checked texts/s for the whole command",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--catalogs", nargs="+", choices=CATALOGS, default=list(CATALOGS))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.catalogs:
            measure(name, read_file(options.data / CATALOGS[name]), (options.keep or Path(scratch)) / name)


if __name__ == "__main__":
    main()
