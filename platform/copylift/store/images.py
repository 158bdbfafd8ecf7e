"""The image store: an image is named by the hash of its content, so it is kept once and never changes."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.files.images import ImageFile
from copylift.store.schema.images import images


def put_image(connection: sa.Connection, image: ImageFile) -> str:
    """Store what `re_encode` or `encode_image` made, and return its digest."""
    digest = image.digest
    connection.execute(insert(images).on_conflict_do_nothing(), {"digest": digest, **vars(image)})
    return digest


def get_image(connection: sa.Connection, digest: str) -> ImageFile | None:
    columns = images.c["content", "media_type", "width", "height", "generated"]
    row = connection.execute(sa.select(*columns).filter_by(digest=digest)).first()
    return ImageFile(*row) if row else None


def generated_marks(connection: sa.Connection, digests: Iterable[str]) -> dict[str, bool]:
    """For each of the images that is stored, whether it is generated."""
    query = sa.select(images.c.digest, images.c.generated).where(images.c.digest.in_(set(digests)))
    return {row.digest: row.generated for row in connection.execute(query)}
