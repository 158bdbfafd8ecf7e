"""A shop's own images, taken in as versions to review and test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.artwork.screening import BLANK, BLANK_SIDE, is_blank
from copylift.artwork.versions import Added, Version, store_versions
from copylift.catalog.candidates import ID_SPELLINGS
from copylift.catalog.copy import record_checks
from copylift.catalog.products import among, own_ids, read_products
from copylift.checks.findings import Finding
from copylift.errors import InputError
from copylift.files.image_sources import IMAGE_SPELLINGS, ImageReader, Source, as_sources
from copylift.files.images import ImageError, ImageFile, decode_image, re_encode_both
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW, open_table
from copylift.files.values import as_id
from copylift.store.bulk import read_frame
from copylift.store.images import generated_marks
from copylift.store.schema.catalog import copy_versions
from copylift.store.workspace import Workspace

AT_ONCE = 64
UNMARKED = "is generated but not marked, and was added again with the mark"


@dataclass(frozen=True)
class _Upload:
    product_id: str
    plain: ImageFile
    marked: ImageFile
    fault: Finding | None


@dataclass(frozen=True)
class AddedFromFile(Added):
    rejected: int
    first_rejected: str | None
    rejects_file: Path | None


def add_images(
    workspace: Workspace, images: Sequence[tuple[str, Source]], *, generated: bool = False
) -> Added:
    """Pairs of a product and an image's bytes, path or link. If one cannot be read, none is added."""
    ids = pl.Series([key for key, _ in images], dtype=pl.String)
    fit = []
    for taken in _take_in(
        workspace, ImageReader.of(workspace.settings), ids, [source for _, source in images]
    ):
        if isinstance(taken, InputError):
            raise taken
        fit.append(taken)
    with workspace.engine.begin() as connection:
        return Added.of(_store(connection, fit, generated))


def add_file(
    workspace: Workspace, path: Path, *, generated: bool = False, column_map: Mapping[str, str] | None = None
) -> AddedFromFile:
    """Rows of `product_id, image`. A stopped run keeps what it added, and a second adds only the rest."""
    aliases = {"product_id": ID_SPELLINGS, "image": IMAGE_SPELLINGS}
    table = open_table(path, required=("product_id", "image"), aliases=aliases, column_map=column_map)
    versions: list[Version] = []
    reader = ImageReader.of(workspace.settings)
    with Rejects(path) as rejects:
        for rows in (some for batch in table.batches() for some in batch.iter_slices(AT_ONCE)):
            workspace.progress("Adding images", len(versions) + rejects.count, None)
            sources = as_sources(rows["image"], path.parent)
            taken = list(_take_in(workspace, reader, rows["product_id"], sources))
            reasons = pl.Series(
                [str(one) if isinstance(one, InputError) else None for one in taken], dtype=pl.String
            )
            shown = rows.select(
                ROW, "product_id", image=pl.col("image") if rows["image"].dtype == pl.String else None
            )
            rejects.screen(shown, [(reasons.is_not_null(), pl.lit(reasons))])
            with workspace.engine.begin() as connection:
                versions += _store(connection, [one for one in taken if isinstance(one, _Upload)], generated)
    return AddedFromFile(
        **vars(Added.of(versions)),
        rejected=rejects.count,
        first_rejected=rejects.first,
        rejects_file=rejects.path,
    )


def _take_in(
    workspace: Workspace, reader: ImageReader, ids: pl.Series, sources: Sequence[Source | None]
) -> Iterator[_Upload | InputError]:
    with workspace.engine.connect() as connection:
        keys, known = find_products(connection, ids)
    wanted = (source for key, source in zip(keys, sources, strict=True) if key in known)
    read = reader.read_all_as(wanted, _prepare)
    for key in keys:
        if key is None or key not in known:
            yield no_such_product(key)
        else:
            prepared = next(read)
            yield prepared if isinstance(prepared, ImageError) else _Upload(key, *prepared)


def _store(connection: sa.Connection, uploads: Sequence[_Upload], generated: bool) -> list[Version]:
    """A picture that has once been called generated is never again a photograph."""
    called = generated_marks(connection, (upload.marked.digest for upload in uploads))
    chosen = [one.marked if generated or one.marked.digest in called else one.plain for one in uploads]
    versions = store_versions(
        connection, [(one.product_id, image, one.fault) for one, image in zip(uploads, chosen, strict=True)]
    )
    if twins := {one.plain.digest for one, image in zip(uploads, chosen, strict=True) if image != one.plain}:
        query = sa.select(copy_versions.c.copy_id).filter_by(field="artwork")
        unmarked = read_frame(connection, query.where(among(copy_versions.c.text, twins)))
        record_checks(
            connection, unmarked.with_columns(problem=pl.lit(UNMARKED), problem_kind=pl.lit("broken"))
        )
    return versions


def find_products(connection: sa.Connection, ids: pl.Series) -> tuple[list[str | None], set[str]]:
    """Each id as the catalog has it, and those of them that it does have."""
    keys = own_ids(connection, as_id(ids))
    return keys.to_list(), {found.product_id for found in read_products(connection, set(keys.drop_nulls()))}


def no_such_product(key: str | None) -> InputError:
    if key is None:
        return InputError("The product id is missing.")
    return InputError(f"There is no product {key[:100]} in the catalog. Check the id, or import the catalog.")


def _prepare(content: bytes) -> tuple[ImageFile, ImageFile, Finding | None]:
    plain, marked = re_encode_both(content)
    return plain, marked, BLANK if is_blank(decode_image(plain.content, 2 * BLANK_SIDE)) else None
