"""Keyword copy for the catalog. Each text is a candidate description, checked like any other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product, own_ids, read_products
from copylift.checks.fitness import find_problem
from copylift.errors import InputError
from copylift.files.tables import ROW
from copylift.files.values import as_id, as_text
from copylift.store.workspace import Workspace
from copylift.writing.drafting import finish
from copylift.writing.keywords.examples import open_keywords
from copylift.writing.keywords.sets import Keywords, as_set, find_fault, keywords_of, parse
from copylift.writing.keywords.writer import KeywordWriter
from copylift.writing.offering import Drafted, offer_drafts, read_refused
from copylift.writing.pages import PAGE

FIELD = "description"


def draft_from_attributes(
    workspace: Workspace, out: Path | None = None, name: str | None = None, limit: int | None = None
) -> Drafted:
    writer = KeywordWriter(workspace, name)
    draft = partial(_draft, workspace, writer, lambda product: keywords_of(product.facts()))
    return offer_drafts(workspace, draft, FIELD, writer.name, writer.model.model_id, out, limit)


def draft_from_file(
    workspace: Workspace,
    path: Path,
    out: Path | None = None,
    name: str | None = None,
    limit: int | None = None,
    column_map: Mapping[str, str] | None = None,
) -> Drafted:
    """From rows of `product_id, keywords`. A product's rows are one set; a blank one takes its attributes."""
    table, writer = (
        open_keywords(path, ("product_id", "keywords"), column_map),
        KeywordWriter(workspace, name),
    )
    rows, given, places = table.read(), dict[str, Keywords](), dict[str, int]()
    with workspace.engine.connect() as connection:
        ids = own_ids(connection, as_id(rows["product_id"])).fill_null("")
    for row, key, cell in zip(rows[ROW], ids, as_text(rows["keywords"]), strict=True):
        given[key] = as_set([*given.get(key, ()), *parse(cell)])
        places.setdefault(key, row)
    problems: dict[int, str] = {}

    def pages() -> Iterator[list[Product]]:
        keys = islice(given, limit)
        while chosen := list(islice(keys, PAGE)):
            with workspace.engine.connect() as connection:
                known = {product.product_id: product for product in read_products(connection, chosen)}
            for key in chosen:
                fault = (
                    given[key] and find_fault(given[key])
                    if key in known
                    else "the product is not in the catalog"
                )
                problems.update({places[key]: fault} if fault else {})
            yield [known[key] for key in chosen if places[key] not in problems]

    draft = partial(_draft, workspace, writer, lambda p: given[p.product_id] or keywords_of(p.facts()))
    drafted = offer_drafts(workspace, draft, FIELD, writer.name, writer.model.model_id, out, pages=pages())
    first = f"row {min(problems)}: {problems[min(problems)]}" if problems else None
    if first and not drafted.products:
        raise InputError(f"{path} has no row to write for; {first}. Correct it.")
    return replace(drafted, rejected=len(problems), first_rejected=first)


def _draft(
    workspace: Workspace,
    writer: KeywordWriter,
    keywords: Callable[[Product], Keywords],
    products: Sequence[Product],
) -> list[str | None]:
    """Each product's best text that passes, or else its best, to show why it is held back."""
    with workspace.engine.connect() as connection:
        policy, refused = read_policy(connection), read_refused(connection, products, FIELD)
    chosen: list[str | None] = []
    for product, own in zip(products, writer.write(list(map(keywords, products))), strict=True):
        facts = product.facts()
        texts = [finish(text, facts, policy) for text in own if text]
        new = (text for text in texts if (product.product_id, text) not in refused)
        chosen.append(
            next((t for t in new if not find_problem(t, facts, policy)), texts[0] if texts else None)
        )
    return chosen
