"""Checking tables of texts against their products."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

import polars as pl
import sqlalchemy as sa

from copylift.batches.spread import HERE, Spread
from copylift.catalog.products import Product
from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.fitness import check_texts
from copylift.checks.policy import Policy
from copylift.checks.titles import check_short_title
from copylift.store.database import take_turn

PART = 500
"""Products that a Ray worker checks at a time."""
UNKNOWN_PRODUCT = Finding("product", "is for a product that is not in the catalog")


def hold_facts_and_rules(connection: sa.Connection) -> None:
    """Until the transaction ends, so that no verdict is stored on a product or a rule that has just changed.

    Whoever needs the turn "review" too takes that first.
    """
    take_turn(connection, "import catalog")


def find_for_field(
    texts: Sequence[str], facts: Facts, policy: Policy, field: str, rivals: Sequence[str] = ()
) -> list[list[Finding]]:
    """Only a description must be whole sentences, keep the old one's statements and hold required words.

    An image is judged where it is drawn, and by people.
    """
    if field == "description":
        return check_texts(texts, facts, policy, rivals)
    if field == "short_title":
        return [[*check_short_title(text, facts, policy), *policy.find_banned(text)] for text in texts]
    return [[] for _ in texts]


def find_all(
    texts: pl.DataFrame,
    products: Iterable[Product],
    policy: Policy,
    rivals: Mapping[str, Sequence[str]] | None = None,
    field: str = "description",
    spread: Spread = HERE,
) -> list[list[Finding]]:
    """The findings for each row of `product_id, text`. `rivals` holds other candidates, by product."""
    rows: dict[str, list[int]] = defaultdict(list)
    for row, product_id in enumerate(texts["product_id"]):
        rows[product_id].append(row)
    written = texts["text"].to_list()
    findings = [[UNKNOWN_PRODUCT]] * texts.height
    cases = [
        (product, {row: written[row] for row in own}, (rivals or {}).get(product.product_id, ()))
        for product in products
        if (own := rows.get(product.product_id))
    ]
    for row, found in chain(*spread.map(partial(_check_batch, policy, field), cases, PART)):
        findings[row] = found
    return findings


def _check_batch(
    policy: Policy, field: str, cases: Sequence[tuple[Product, dict[int, str], Sequence[str]]]
) -> list[tuple[int, list[Finding]]]:
    found: list[tuple[int, list[Finding]]] = []
    for product, texts, rivals in cases:
        checked = find_for_field(list(texts.values()), product.facts(), policy, field, rivals)
        found += zip(texts, checked, strict=True)
    return found


def with_verdicts(texts: pl.DataFrame, findings: Sequence[Sequence[Finding]]) -> pl.DataFrame:
    """Add `available`, and the `problem` and `problem_kind` of each row's first finding."""
    problems = pl.Series([found[0].reason if found else None for found in findings], dtype=pl.String)
    kinds = pl.Series([found[0].kind if found else None for found in findings], dtype=pl.String)
    return texts.with_columns(available=problems.is_null(), problem=problems, problem_kind=kinds)


def check_frame(texts: pl.DataFrame, products: Iterable[Product], policy: Policy) -> pl.DataFrame:
    """Add `available, problem, problem_kind` to rows of `product_id, text`."""
    return with_verdicts(texts, find_all(texts, products, policy))
