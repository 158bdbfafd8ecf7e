"""Checking stored copy again when a product's facts or the shop's rules change."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.batches.spread import HERE, Spread
from copylift.catalog.checking import PART, find_for_field, hold_facts_and_rules, with_verdicts
from copylift.catalog.clashes import with_clashes
from copylift.catalog.copy import IS_OWN, record_checks
from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product, among, read_products
from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.fitness import check_substance
from copylift.checks.policy import Policy
from copylift.progress import Progress, silent
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions

WITHDRAWN = "withdrawn when the product changed: "
STYLE = ("repetition", "cut-off", "broken")
PAGE_PRODUCTS = 2000
_IS_TEXT = copy_versions.c.field != "artwork"


@dataclass(frozen=True)
class Recheck:
    withdrawn: int = 0
    reinstated: int = 0


def recheck_copy(connection: sa.Connection, product_ids: Collection[str]) -> Recheck:
    """Withdraw what is no longer true, and reinstate what is true again. Other verdicts stand."""
    versions = read_frame(
        connection,
        sa.select(*copy_versions.c["copy_id", "product_id", "text", "field", "available"]).where(
            among(copy_versions.c.product_id, product_ids),
            ~IS_OWN,
            _IS_TEXT,
            copy_versions.c.available.is_(True) | copy_versions.c.problem.startswith(WITHDRAWN),
        ),
    )
    if versions.is_empty():
        return Recheck()
    policy = read_policy(connection)
    facts = {p.product_id: p.facts() for p in read_products(connection, set(versions["product_id"]))}
    changes = []
    for copy_id, product_id, text, field, available in versions.iter_rows():
        # A rule of style is no reason to withdraw a text that won its test.
        if field == "description":
            found = check_substance(text, facts[product_id], policy)
        else:
            (found,) = find_for_field([text], facts[product_id], policy, field)
            if not available:
                (found,) = with_clashes(
                    connection, pl.DataFrame({"product_id": product_id, "text": text}), [found]
                )
        if available == bool(found):
            changes.append(
                (copy_id, *((WITHDRAWN + found[0].reason, found[0].kind) if found else (None, None)))
            )
    changed = pl.DataFrame(
        changes, dict.fromkeys(("copy_id", "problem", "problem_kind"), pl.String), orient="row"
    )
    record_checks(connection, changed)
    reinstated = changed["problem"].null_count()
    return Recheck(changed.height - reinstated, reinstated)


def recheck_all(
    connection: sa.Connection,
    progress: Progress = silent,
    product_ids: Collection[str] | None = None,
    spread: Spread = HERE,
) -> Recheck:
    """Bring every text's verdict up to date with the shop's rules. People's decisions stand."""
    hold_facts_and_rules(connection)
    policy, own = read_policy(connection), copy_versions.c
    in_play = ~IS_OWN & _IS_TEXT & (sa.func.coalesce(own.decision, "approved") != "edited")
    if product_ids is not None:
        in_play &= among(own.product_id, product_ids)
    withdrawn = reinstated = done = 0
    after, size = "", PAGE_PRODUCTS
    while True:
        page = sa.select(own.product_id).distinct().where(in_play, own.product_id > after)
        ids = connection.scalars(page.order_by(own.product_id).limit(size)).all()
        if not ids:
            return Recheck(withdrawn, reinstated)
        progress("Checking stored texts", done, None)
        query = sa.select(*own["product_id", "field", "copy_id", "text", "available", "problem", "decision"])
        rows = connection.execute(
            query.where(in_play, among(own.product_id, ids)).order_by(own.created_at, own.copy_id)
        )
        versions: dict[str, list[sa.Row[Any]]] = defaultdict(list)
        for row in rows:
            versions[row.product_id].append(row)
        cases = [(product, versions[product.product_id]) for product in read_products(connection, ids)]
        changes = list(chain(*spread.map(partial(_recheck_batch, policy), cases, PART)))
        changes = _with_clashes(connection, changes)
        texts = pl.DataFrame({"copy_id": [row.copy_id for row, _ in changes]}, {"copy_id": pl.String})
        record_checks(connection, with_verdicts(texts, [found for _, found in changes]))
        withdrawn += sum(bool(row.available and found) for row, found in changes)
        reinstated += sum(row.available is False and not found for row, found in changes)
        after, done = ids[-1], done + len(ids)
        size = spread.wave(done + 1, PART, PAGE_PRODUCTS)


def _recheck_batch(
    policy: Policy, cases: Sequence[tuple[Product, list[sa.Row[Any]]]]
) -> list[tuple[sa.Row[Any], list[Finding]]]:
    return [change for product, versions in cases for change in _changed(versions, product.facts(), policy)]


def _with_clashes(
    connection: sa.Connection, changes: list[tuple[Any, list[Finding]]]
) -> list[tuple[Any, list[Finding]]]:
    """A short title that passes again may meanwhile be another product's."""
    titles = [(row, found) for row, found in changes if row.field == "short_title"]
    texts = pl.DataFrame(
        [(row.product_id, row.text) for row, _ in titles], ["product_id", "text"], orient="row"
    )
    findings = with_clashes(connection, texts, [found for _, found in titles])
    others = [(row, found) for row, found in changes if row.field != "short_title"]
    return [*others, *zip((row for row, _ in titles), findings, strict=True)]


def _changed(
    versions: list[sa.Row[Any]], facts: Facts, policy: Policy
) -> Iterator[tuple[sa.Row[Any], list[Finding]]]:
    """Available texts come first, and keep their place against others that are like them."""
    rivals: list[str] = []
    for row in sorted(versions, key=lambda row: not row.available):
        (found,) = find_for_field([row.text], facts, policy, row.field, () if row.available else rivals)
        if row.available:
            found = [finding for finding in found if finding.kind not in STYLE]
        if not found and row.field == "description" and row.decision != "rejected":
            rivals.append(row.text)
        problem = found[0].reason if found else None
        if row.available is None or problem != (row.problem and row.problem.removeprefix(WITHDRAWN)):
            yield row, found
