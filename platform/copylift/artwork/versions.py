"""Images as copy versions of the artwork field."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from copylift.catalog.adding import add_copy
from copylift.catalog.copy import Origin
from copylift.checks.findings import Finding
from copylift.files.images import ImageFile
from copylift.store.images import put_image

COLUMNS = ("product_id", "text", "problem", "problem_kind")


@dataclass(frozen=True)
class Version:
    product_id: str
    copy_id: str
    image: str
    """Its digest."""
    generated: bool
    new: bool
    problem: str | None
    """Why it is held back. Completes "The image ..."."""


@dataclass(frozen=True)
class Added:
    added: int
    known: int
    held_back: dict[str, int]
    versions: list[Version]

    @classmethod
    def of(cls, versions: list[Version]) -> "Added":
        added = sum(version.new for version in versions)
        held_back = Counter(version.problem for version in versions if version.problem)
        return cls(added, len(versions) - added, dict(held_back), versions)


def store_versions(
    connection: sa.Connection,
    images: Sequence[tuple[str, ImageFile, Finding | None]],
    model_id: int | None = None,
) -> list[Version]:
    """From each image's product, file and fault; in order. The caller commits."""
    versions: dict[int, Version] = {}
    for generated in {image.generated for _, image, _ in images}:
        rows = {
            place: (key, put_image(connection, image), fault and fault.reason, fault and fault.kind)
            for place, (key, image, fault) in enumerate(images)
            if image.generated == generated
        }
        frame = pl.DataFrame(list(rows.values()), dict.fromkeys(COLUMNS, pl.String), orient="row")
        origin: Origin = "model" if model_id else "generated" if generated else "import"
        stored = add_copy(connection, frame, origin, "artwork", model_id)
        for place, row in zip(rows, stored.iter_rows(named=True), strict=True):
            versions[place] = Version(
                row["product_id"], row["copy_id"], row["text"], generated, row["added"], row["problem"]
            )
    return [versions[place] for place in sorted(versions)]
