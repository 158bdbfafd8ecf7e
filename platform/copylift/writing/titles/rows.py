"""Long titles with their tags and images, from a file or from the catalog."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from PIL import Image

from copylift.catalog.photographs import read_photographs
from copylift.catalog.products import Product
from copylift.catalog.text import any_to_text, is_html, one_line
from copylift.checks.title_words import LONGEST_TITLE
from copylift.files.image_sources import ImageReader, Source, as_sources
from copylift.files.images import ImageError
from copylift.files.tables import Table, open_table
from copylift.files.values import as_text
from copylift.store.workspace import Workspace

if TYPE_CHECKING:
    from torch import Tensor

    from copylift.nets.backbone import Backbone

SPELLINGS = {
    "long_title": ("title", "product title", "product name", "name"),
    "short_title": ("short name",),
    "tags": ("attribute tags", "attributes"),
    "image": ("image path", "image link", "image url", "image src", "photo"),
    "class": ("category", "product type", "type"),
}
IMAGES_AT_ONCE = 32
LONGEST_TAG = 40
_BETWEEN_TAGS = re.compile(r'[,;|，、；\[\]"]')  # noqa: RUF001

ImageCell = Source | None


def open_titles(path: Path, required: Collection[str], column_map: Mapping[str, str] | None) -> Table:
    wanted = SPELLINGS if "short_title" in required else ("long_title", "tags", "image")
    aliases = {name: SPELLINGS[name] for name in wanted}
    return open_table(path, required=required, aliases=aliases, column_map=column_map)


def texts_of(rows: pl.DataFrame, column: str) -> list[str]:
    """A blank where the cell has no words, or the column is missing."""
    if column not in rows.columns:
        return [""] * rows.height
    cells = as_text(rows[column]).str.head(LONGEST_TITLE).fill_null("")
    plain = (any_to_text(cell) if is_html(cell) else cell for cell in cells)
    texts = (one_line(_BETWEEN_TAGS.sub(" ", cell) if column == "tags" else cell) for cell in plain)
    return [text if any(map(str.isalnum, text)) else "" for text in texts]


def images_of(rows: pl.DataFrame, path: Path) -> list[ImageCell]:
    return as_sources(rows["image"], path.parent) if "image" in rows.columns else [None] * rows.height


def tags_of(product: Product) -> str:
    values = (one_line(value) for _, value in product.facts().pairs)
    return " ".join(dict.fromkeys(value for value in values if len(value) <= LONGEST_TAG))


def photographs_of(workspace: Workspace, products: Sequence[Product]) -> list[ImageCell]:
    with workspace.engine.connect() as connection:
        found = read_photographs(connection, workspace.settings, [p.product_id for p in products])
    return [found.get(product.product_id, [None])[0] for product in products]


def read_maps(
    backbone: "Backbone", reader: ImageReader, cells: Sequence[ImageCell], problems: dict[int, str]
) -> Iterator[tuple[list[int], "Tensor"]]:
    """The rows whose images can be read, a few at a time, with their maps. The rest go in `problems`."""
    given = {at: cell for at, cell in enumerate(cells) if cell}
    waiting: dict[int, Image.Image] = {}
    for at, image in zip(given, reader.read_all(given.values(), backbone.side), strict=True):
        if isinstance(image, ImageError):
            problems[at] = f"its image {image.reason}"
        else:
            waiting[at] = image
        if len(waiting) == IMAGES_AT_ONCE:
            yield list(waiting), backbone.maps(list(waiting.values()))
            waiting = {}
    if waiting:
        yield list(waiting), backbone.maps(list(waiting.values()))
