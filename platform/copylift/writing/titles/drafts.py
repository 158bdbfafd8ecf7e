"""Short titles for the catalog. Each is a copy version, gated by the rules and waiting for review."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.checking import find_for_field
from copylift.catalog.clashes import read_holders
from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product
from copylift.catalog.text import one_line
from copylift.checks.policy import Policy
from copylift.checks.title_words import Title
from copylift.checks.titles import width_of
from copylift.files.image_sources import ImageReader
from copylift.nets.seq_vocabulary import Source
from copylift.store.workspace import Workspace
from copylift.writing.offering import Drafted, offer_drafts, read_refused
from copylift.writing.shortening import shorten
from copylift.writing.titles.rows import photographs_of, tags_of
from copylift.writing.titles.writer import TitleWriter

FIELD = "short_title"
BEAM = 4
MOST_TWINS = 6
"""How many times a title is shortened anew, to tell it from a product that has its short title."""


def draft_titles(
    workspace: Workspace, out: Path | None = None, name: str | None = None, limit: int | None = None
) -> Drafted:
    """One for each product: the writer's best that passes, or else one made by rule."""
    writer, reader = TitleWriter(workspace, name), ImageReader.of(workspace.settings)
    broken = Counter[str]()

    def draft(products: Sequence[Product]) -> list[str | None]:
        sources = [Source(one_line(product.title), tags_of(product)) for product in products]
        if writer.reads_images:
            broken.update(writer.see(sources, photographs_of(workspace, products), reader).values())
        written = writer.write(sources, BEAM)
        with workspace.engine.connect() as connection:
            chooser = _Chooser(connection, read_policy(connection), read_refused(connection, products, FIELD))
            return chooser.choose(products, written)

    model_id = writer.model.model_id if writer.model else None
    report = offer_drafts(workspace, draft, FIELD, writer.name, model_id, out, limit)
    return replace(report, broken_images=broken.total())


class _Chooser:
    def __init__(self, connection: sa.Connection, policy: Policy, refused: set[tuple[str, str]]) -> None:
        self._connection, self._policy, self._refused = connection, policy, refused
        self._holders: dict[str, dict[str, str]] = defaultdict(dict)
        """By a short title in lower case, the products that have it and their own titles."""

    def choose(self, products: Sequence[Product], written: list[list[str]]) -> list[str | None]:
        titles = [Title(one_line(product.title), product.facts().pairs) for product in products]
        width = self._policy.title_width
        offers = [[*own, shorten(title, width)] for own, title in zip(written, titles, strict=True)]
        self._look_up([text for own in offers for text in own])
        return list(map(self._choose, products, titles, offers))

    def _choose(self, product: Product, title: Title, offers: list[str]) -> str | None:
        """None where its own title will do. If no text passes, one is stored to show why."""
        facts, key = product.facts(), product.product_id
        for text in self._with_telling_words(product, title, offers):
            if (key, text) in self._refused or self._twin(product, text):
                continue
            if not find_for_field([text], facts, self._policy, FIELD)[0]:
                self._holders[text.casefold()][key] = product.title
                return None if text == title.text else text
        return offers[-1] if width_of(title.text) > self._policy.title_width else None

    def _with_telling_words(self, product: Product, title: Title, offers: list[str]) -> Iterator[str]:
        yield from offers
        text, twins = offers[-1], list[Title]()
        while len(twins) < MOST_TWINS and (twin := self._twin(product, text)):
            twins.append(Title(twin))
            self._look_up([text := shorten(title, self._policy.title_width, reversed(twins))])
            yield text

    def _twin(self, product: Product, text: str) -> str | None:
        """The title of a different product that has this short title."""
        holders = self._holders[text.casefold()]
        is_own = product.product_id in holders or product.title.casefold() in map(
            str.casefold, holders.values()
        )
        return None if is_own else next(iter(holders.values()), None)

    def _look_up(self, texts: Sequence[str]) -> None:
        stored: pl.DataFrame = read_holders(self._connection, set(texts))
        for text, key, title in stored.iter_rows():
            self._holders[text.casefold()][key] = title
