"""How many planted faults the checks catch, how many true texts they pass, and how fast.

Products are split by a hash of their description. The rules were written on the `development` half.
"""

import argparse
import csv
import json
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from random import Random

import polars as pl

from benchmarks.checks_cases.planting import Planted, Planter
from copylift.catalog.importing import read_catalog
from copylift.catalog.products import Product
from copylift.checks.findings import Finding
from copylift.checks.fitness import check_texts
from copylift.checks.kept import with_kept
from copylift.checks.phrases import forget_statements
from copylift.checks.words import own_statements

CATALOGS = {
    "myntra": "catalog/myntra_catalog.csv.gz",
    "flipkart": "catalog/flipkart_1050.csv.gz",
    "shopify": "exports/shopify_fashion.csv",
    "magento": "exports/magento_products.csv",
}
HALVES = ("development", "held-out")
PER_CATALOG = 500
PER_KIND = 300
REPEATS = 5
FORM = ("length", "language", "repetition", "cut-off", "broken", "damage", "markup", "dropped")

NOT_ABOUT_IT = re.compile(
    r"rs\.|buy|price|shipping|warranty|wearing|chest|shop |demonstration", re.IGNORECASE
)

Catalogs = dict[str, dict[str, Product]]


def read_half(data: Path, half: int) -> Catalogs:
    catalogs: Catalogs = {}
    for name, file in CATALOGS.items():
        rows = pl.concat(read_catalog(data / file))["product_id", "title", "description", "attributes"]
        catalogs[name] = {
            key: Product(key, title, words or "", json.loads(attributes))
            for key, title, words, attributes in rows.sort("product_id").iter_rows()
            if zlib.crc32((words or "").encode()) % 2 == half
        }
    return catalogs


def true_texts(catalogs: Catalogs, *styles: str) -> list[tuple[Product, str]]:
    """The style `seen` marks texts of held-out products that have led to a change in the rules."""
    with (Path(__file__).parent / "checks_cases" / "true_texts.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    return [
        (catalogs[name][key], text)
        for name, key, style, text in rows
        if key in catalogs[name] and style in styles
    ]


def sampled(catalogs: Catalogs) -> list[Product]:
    chance = Random(0)
    chosen = [
        p
        for listed in catalogs.values()
        for p in chance.sample([*listed.values()], min(PER_CATALOG, len(listed)))
    ]
    return chance.sample(chosen, len(chosen))


def planted_faults(catalogs: Catalogs, half: int) -> Iterator[tuple[str, Product, Planted]]:
    products = sampled(catalogs)
    for kind, plant in Planter(products, half, seed=half).kinds().items():
        planted = (
            (p, fault) for p in products if (fault := plant(p, f"Meet the {p.title}. You will love it."))
        )
        for _, (product, fault) in zip(range(PER_KIND), planted, strict=False):
            yield kind, product, fault


def is_caught(product: Product, fault: Planted) -> bool:
    """For the right reason: not for something else in the text."""
    (found,) = check_texts([fault.text], product.facts())
    if fault.kinds:
        return any(finding.kind in fault.kinds for finding in found)
    return any(f.kind not in FORM and f.start < fault.end and f.end > fault.start for f in found)


def findings_on(product: Product, text: str) -> list[Finding]:
    facts = product.facts()
    return check_texts([with_kept(text, facts)], facts)[0]


def shops_sentences(products: list[Product]) -> Iterator[tuple[Product, str]]:
    """The shop's own sentences with another opening, so that none passes as a mere quotation."""
    for product in {product.description: product for product in products}.values():
        said = [s for s in own_statements(product.description) if s.endswith(".") and 6 < len(s.split()) < 40]
        if said := [s for s in said if not NOT_ABOUT_IT.search(s)]:
            yield product, f"And yes, {said[0][0].lower()}{said[0][1:]}"


def texts_a_second(cases: list[tuple[Product, str]], drafts: int) -> tuple[float, float]:
    """On one core: with the reading of each product's data, and without. Spaces make each draft new."""
    reading = checking = 0.0
    for _ in range(REPEATS):
        forget_statements()
        for product, text in cases:
            start, facts = time.process_time(), product.facts()
            _ = facts.evidence, facts.kept, facts.language
            ready = time.process_time()
            check_texts([with_kept(text.replace(" ", " " * (n + 1)), facts) for n in range(drafts)], facts)
            reading, checking = reading + ready - start, checking + time.process_time() - ready
    texts = REPEATS * len(cases) * drafts
    return texts / (reading + checking), texts / checking


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--misses", type=int, default=0, help="how many misses of each kind to print")
    parser.add_argument("--speed", action="store_true", help="measure only the speed")
    options = parser.parse_args()
    half = HALVES.index(options.half)
    catalogs = read_half(options.data, half)
    if options.speed:
        cases = true_texts(catalogs, "plain" if half else "free")
        findings_on(*cases[0])  # loads the vocabulary
        for drafts in (1, 4, 8):
            whole, alone = texts_a_second(cases, drafts)
            print(f"{drafts} a product: {whole:,.0f} texts a second, and {alone:,.0f} once the data is read")
        return

    def report(name: str, count: int, missed: list[str]) -> None:
        print(f"{name:<22}{count - len(missed):>5} of {count:<5}{1 - len(missed) / count:>7.1%}")
        for miss in list(dict.fromkeys(missed))[: options.misses]:
            print(f"    {miss}")

    print("True texts that pass")
    groups = {
        "plain paraphrases": true_texts(catalogs, "plain"),
        "free copy": true_texts(catalogs, "free"),
        "the shops' sentences": [*shops_sentences(sampled(catalogs))],
    }
    for name, cases in filter(lambda group: group[1], groups.items()):
        held = [(text, found) for product, text in cases if (found := findings_on(product, text))]
        report(
            name,
            len(cases),
            [f"{text[:200]} {[f.kind + ' ' + f.reason[:45] for f in found]}" for text, found in held],
        )
    print("Planted faults that are caught")
    faults: dict[str, list[tuple[Product, Planted]]] = {}
    for kind, product, fault in planted_faults(catalogs, half):
        faults.setdefault(kind, []).append((product, fault))
    for kind, planted in faults.items():
        missed = [(p, fault) for p, fault in planted if not is_caught(p, fault)]
        report(
            kind,
            len(planted),
            [
                fault.text[fault.start :]
                + f" ({p.product_id})" * (kind in ("pairing", "denial", "dropped", "number"))
                for p, fault in missed
            ],
        )


if __name__ == "__main__":
    main()
