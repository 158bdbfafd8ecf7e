"""Reading the text in the catalog's images, to offer it as facts."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.catalog.image_facts import LONGEST_FACT
from copylift.catalog.photographs import read_photographs
from copylift.catalog.products import read_products
from copylift.catalog.text import one_line, without_links_and_emoji
from copylift.errors import InputError, NotReadyError
from copylift.files.image_sources import NAME_CHARACTERS, ImageReader
from copylift.files.image_text import LONGEST_SIDE, Line, Tesseract
from copylift.files.images import ImageError, decode_image
from copylift.store.schema.catalog import image_facts, image_readings
from copylift.store.workspace import Workspace

MOST_FACTS = 40
"""Of one image. A page of small print is no thing to confirm line by line."""
MOST_PROBLEMS = 5
LONGEST_NAME = 1500

_BETWEEN_CHINESE = re.compile("(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])")


@dataclass(frozen=True)
class ReadingReport:
    images: int
    with_text: int
    facts: int
    """New ones, which wait to be confirmed."""
    read_before: int
    unreadable: int
    problems: list[str]


def cleaned(lines: Iterable[Line]) -> list[Line]:
    """Without links, emoji, empty lines and repeats."""
    distinct: dict[str, Line] = {}
    for line in lines:
        text = _BETWEEN_CHINESE.sub("", one_line(without_links_and_emoji(line.text))).strip(" |_~")
        if any(map(str.isalnum, text)) and len(text) <= LONGEST_FACT:
            distinct.setdefault(text.casefold(), replace(line, text=text))
    return list(distinct.values())


def read_images(
    workspace: Workspace,
    product_ids: Collection[str] | None = None,
    *,
    languages: str = "eng",
    limit: int | None = None,
    again: bool = False,
) -> ReadingReport:
    """Each image's facts are committed as it is read, so a later run goes on from there."""
    tesseract, reader = Tesseract(languages), ImageReader.of(workspace.settings)
    with workspace.engine.connect() as connection:
        sources = _sources(workspace, connection, product_ids)
        done = (
            set()
            if again
            else set(connection.execute(sa.select(*image_readings.c["product_id", "source"])).all())
        )
    unread = [(key, source) for key, source in sources if (key, _name(source)) not in done]
    chosen = list(islice(unread, limit))

    def read(content: bytes) -> list[Line]:
        return cleaned(tesseract.read(decode_image(content, LONGEST_SIDE)))[:MOST_FACTS]

    tally, problems = Counter[str](), list[str]()
    for (key, source), lines in zip(
        chosen, reader.read_all_as((one[1] for one in chosen), read), strict=True
    ):
        workspace.progress("Reading the images", tally["images"] + tally["unreadable"], len(chosen))
        if isinstance(lines, ImageError):
            tally["unreadable"] += 1
            problems += [f"{key}: {lines}"][: MOST_PROBLEMS - len(problems)]
            continue
        with workspace.engine.begin() as connection:
            tally.update(images=1, with_text=bool(lines), facts=_offer(connection, key, _name(source), lines))
    counts = {name: tally[name] for name in ("images", "with_text", "facts", "unreadable")}
    return ReadingReport(**counts, read_before=len(sources) - len(unread), problems=problems)


def _sources(
    workspace: Workspace, connection: sa.Connection, product_ids: Collection[str] | None
) -> list[tuple[str, str]]:
    if product_ids is not None:
        known = {product.product_id for product in read_products(connection, product_ids)}
        if unknown := set(product_ids) - known:
            raise InputError(f"--product {min(unknown)} is not in the catalog. Give a product's own id.")
    photographs = read_photographs(connection, workspace.settings, product_ids)
    if not photographs:
        raise NotReadyError(
            "No product has an image. Import a catalog with a column of image links or paths."
        )
    return [(key, source) for key, sources in photographs.items() for source in sources]


def _name(source: str) -> str:
    """A link may hold the whole image, and a key has a limit."""
    if len(source.encode()) <= LONGEST_NAME:
        return source
    return f"{source[:NAME_CHARACTERS]}... {hashlib.blake2b(source.encode(), digest_size=8).hexdigest()}"


def _offer(connection: sa.Connection, product_id: str, source: str, lines: list[Line]) -> int:
    where = {"product_id": product_id, "source": source}
    connection.execute(insert(image_readings).values(where).on_conflict_do_nothing())
    if not lines:
        return 0
    offered = insert(image_facts).values([where | vars(line) for line in lines]).on_conflict_do_nothing()
    return len(connection.execute(offered.returning(image_facts.c.fact_id)).all())
