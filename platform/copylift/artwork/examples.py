"""Texts and their images, from a file or from the catalog, as squares of one size."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageOps

from copylift.artwork.captions import captions_of
from copylift.catalog.photographs import read_photographs
from copylift.catalog.products import read_products
from copylift.errors import InputError, NotReadyError
from copylift.files import limits
from copylift.files.image_sources import IMAGE_SPELLINGS, ImageReader, Source, as_sources
from copylift.files.images import ImageError, decode_image
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW, open_table
from copylift.files.values import as_text
from copylift.store.workspace import Workspace

SPELLINGS = {
    "text": ("caption", "title", "product display name", "product name", "name", "description", "prompt"),
    "image": IMAGE_SPELLINGS,
}
FEWEST_IMAGES = 2
MOST_BYTES = 8192 * limits.MEGABYTE
LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Entry:
    row: int
    texts: list[str]
    image: Source | None


@dataclass(frozen=True)
class Listing:
    """What is to be read. No image is opened yet."""

    name: str
    path: Path
    """Rows that are skipped are written beside it."""
    entries: Callable[[], Iterator[list[Entry]]]

    def digest(self) -> str:
        digest = hashlib.sha256()
        for entry in (entry for some in self.entries() for entry in some):
            image = (
                entry.image if isinstance(entry.image, bytes) else repr(_as_it_stands(entry.image)).encode()
            )
            digest.update(repr((entry.texts, len(image))).encode() + image)
        return digest.hexdigest()


@dataclass(frozen=True)
class Examples:
    images: NDArray[np.uint8]
    texts: list[str]
    image_of: list[int]
    """For each text, its image's place."""
    skipped: int
    first_skipped: str | None
    skipped_file: Path | None


def list_file(path: Path, column_map: Mapping[str, str] | None = None) -> Listing:
    table = open_table(path, required=("text", "image"), aliases=SPELLINGS, column_map=column_map)

    def entries() -> Iterator[list[Entry]]:
        for rows in table.batches(["text", "image"]):
            texts = as_text(rows["text"]).fill_null("").str.strip_chars()
            cells = zip(rows[ROW], texts, as_sources(rows["image"], path.parent), strict=True)
            yield [Entry(row, [text] if text else [], image) for row, text, image in cells]

    return Listing(str(path), path, entries)


def list_catalog(workspace: Workspace) -> Listing:
    """Each product's main photograph. The others are often details, or other colours."""
    with workspace.engine.connect() as connection:
        photographs = read_photographs(connection, workspace.settings)
        products = read_products(connection, photographs)
    if not products:
        raise NotReadyError(
            "No product has an image. Import a catalog with image links, or give a file of `text, image`."
        )
    entries = [
        Entry(row, captions_of(product), photographs[product.product_id][0])
        for row, product in enumerate(products, 1)
    ]
    return Listing("The catalog", workspace.settings.home / "catalog-images", lambda: iter([entries]))


def read_examples(workspace: Workspace, listing: Listing, size: int) -> Examples:
    """An image that cannot be read is skipped with its reason, and one that repeats is kept once."""
    reader, pixels = ImageReader.of(workspace.settings), bytearray()
    places: dict[bytes, int] = {}
    texts: list[str] = []
    image_of: list[int] = []
    with Rejects(listing.path) as rejects:
        for entries in listing.entries():
            faults = [(entry, "no text") for entry in entries if not entry.texts]
            entries = [entry for entry in entries if entry.texts]
            squares = reader.read_all_as((entry.image for entry in entries), partial(_square, size=size))
            for entry, square in zip(entries, squares, strict=True):
                workspace.progress("Reading images", len(places), None)
                if isinstance(square, ImageError):
                    faults.append((entry, f"the image {square.reason}"))
                    continue
                if (key := hashlib.sha256(square).digest()) not in places:
                    places[key] = len(places)
                    pixels += square
                if len(pixels) > MOST_BYTES:
                    raise InputError(
                        f"{listing.name} has more than {len(places) - 1:,} images, the limit at {size} "
                        "pixels. Use fewer, or a smaller --size."
                    )
                texts += [text[:LONGEST_TEXT] for text in entry.texts]
                image_of += [places[key]] * len(entry.texts)
            reasons = pl.Series([why for _, why in faults], dtype=pl.String)
            rejects.add(_frame([entry for entry, _ in faults]), pl.lit(reasons))
    if len(places) < FEWEST_IMAGES:
        cause = f"; {rejects.path} says why ({rejects.first})" if rejects.count else ""
        raise InputError(f"{listing.name} has fewer than {FEWEST_IMAGES} different images to use{cause}.")
    images = np.frombuffer(pixels, np.uint8).reshape(-1, size, size, 3)
    return Examples(images, texts, image_of, rejects.count, rejects.first, rejects.path)


def _square(content: bytes, size: int) -> bytes:
    """Padded with the colour of its edge, since cropping would cut the product."""
    image = decode_image(content, size)
    values = np.asarray(image)
    edge = np.median(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]), axis=0)
    return ImageOps.pad(image, (size, size), Image.Resampling.LANCZOS, tuple(map(int, edge))).tobytes()


def _as_it_stands(image: Source | None) -> object:
    with suppress(OSError, ValueError):
        status = Path(str(image)).stat()
        return image, status.st_size, status.st_mtime_ns
    return image


def _frame(entries: list[Entry]) -> pl.DataFrame:
    rows = [
        (entry.row, next(iter(entry.texts), None), entry.image if isinstance(entry.image, str) else None)
        for entry in entries
    ]
    schema = {ROW: pl.Int64, "text": pl.String, "image": pl.String}
    return pl.DataFrame(rows, schema, orient="row")
