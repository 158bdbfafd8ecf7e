"""Images as a page shows them: a link for the browser to fetch, or the bytes."""

from pathlib import Path

from copylift.catalog.photographs import read_photographs
from copylift.desk.session import Desk
from copylift.files.image_sources import ImageReader
from copylift.files.images import ImageError, encode_image
from copylift.store.images import get_image

LONGEST_SIDE = 480

Picture = str | bytes | None


def photograph(desk: Desk, product_id: str, source: str | None = None) -> Picture:
    """One of the shop's own, by default the main one."""
    settings = desk.workspace.settings
    with desk.workspace.engine.connect() as connection:
        source = source or read_photographs(connection, settings, [product_id]).get(product_id, [""])[0]
    if source.startswith(("https://", "http://")):
        return source
    # An uploaded catalog may name any file on the server.
    is_shops = settings.image_base and Path(source).resolve().is_relative_to(
        Path(settings.image_base).resolve()
    )
    if not source or "://" in source or not (desk.email is None or is_shops):
        return None
    try:
        return encode_image(ImageReader.of(settings).read(source, LONGEST_SIDE), generated=False).content
    except ImageError:
        return None


def stored(desk: Desk, digest: str) -> tuple[Picture, bool]:
    """And whether it is generated."""
    with desk.workspace.engine.connect() as connection:
        image = get_image(connection, digest)
    return (image.content, image.generated) if image else (None, False)
