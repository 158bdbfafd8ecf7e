"""Writing short titles or images for the shop, in a file of their own that names no description."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW, is_live_of
from copylift.catalog.exporting import WRITERS, check_request, choose_writer
from copylift.catalog.fields import IN_LISTINGS, LABELS, as_field
from copylift.catalog.formats.base import Cells, UnfitError
from copylift.catalog.formats.merchant import item_ids
from copylift.catalog.ledger import IS_DRAWN
from copylift.catalog.products import among
from copylift.errors import InputError, NotReadyError
from copylift.files.output import check_writable, explaining_write_errors, replacing
from copylift.files.streams import path_text
from copylift.store.bulk import copy_in
from copylift.store.images import get_image
from copylift.store.schema.catalog import (
    copy_set_members,
    copy_versions,
    exported_copy,
    exports,
    live_copy,
    products,
)
from copylift.store.workspace import Workspace

COLUMNS = {
    "table": {"id": "product_id", "short_title": "short_title", "artwork": "image", "drawn": "drawn_image"},
    "merchant": {
        "id": "id",
        "short_title": "short_title",
        "artwork": "image_link",
        "drawn": "lifestyle_image_link",
    },
}
NO_PLACE = {
    "short_title": "has no column for a short title, and its title would rename the product",
    "artwork": "has no column for a listing's image alone, and its images are those of the product's page",
}


@dataclass(frozen=True)
class ListingExport:
    format: str
    field: str
    products: int
    file: Path
    images: Path | None
    """The folder of the image files, where they are not linked."""
    left_out: dict[str, int]
    """By the reason."""
    dry_run: bool


def export_listing_copy(
    workspace: Workspace,
    out: Path,
    field: str,
    *,
    format_name: str | None = None,
    copy_set: str | None = None,
    product_ids: Collection[str] | None = None,
    server: str | None = None,
    drawn: bool = False,
    dry_run: bool = False,
) -> ListingExport:
    """All of a field's live copy, or of a copy set. A table of titles or photographs ends their holdout.

    Images are linked on the `server`, or else saved beside the file. `drawn` takes the drawn ones, in place
    of the photographs, and puts them in another column.
    """
    if (field := as_field(field)) not in IN_LISTINGS or (field != "artwork" and (drawn or server)):
        raise InputError("--drawn and --server are for --field artwork.")
    check_writable(out)
    with workspace.engine.connect() as connection, explaining_write_errors(out):
        writer = choose_writer(connection, format_name, out)
        _check_place(writer.format, field, server)
        check_request(connection, copy_set, product_ids, field)
        names = COLUMNS[writer.format]
        header = names["id"], names["drawn" if drawn else field]
        folder = out.with_name(f"{out.stem}.images") if field == "artwork" and not server else None
        written, left_out = list[sa.Row[Any]](), Counter[str]()
        lines: list[Cells] = []
        for row in connection.execute(_chosen(field, copy_set, product_ids)).all():
            try:
                ids = _ids(row, writer.format, field, drawn)
            except UnfitError as fault:
                left_out[str(fault)] += 1
                continue
            value = row.text
            if server:
                value = f"{server.rstrip('/')}/v1/images/{row.text}"
            elif folder:
                value = _save_image(connection, row.text, folder, dry_run)
            lines += [dict(zip(header, (key, value), strict=True)) for key in ids]
            written.append(row)
        if not written:
            causes = "".join(f" Left out, since {cause}: {count:,}." for cause, count in left_out.items())
            raise NotReadyError(f"No {LABELS[field]} can be exported.{causes or ' None has been shipped.'}")
        if not dry_run:
            if writer.format == "table" and not drawn:  # the others change nothing that a listing shows
                _record(
                    connection, written, field, format=writer.format, copy_set=copy_set, path=path_text(out)
                )
            with replacing(out) as file:
                file.write(writer.opening(header) + writer.encode(lines) + writer.closing())
            connection.commit()
    return ListingExport(writer.format, field, len(written), out, folder, dict(left_out), dry_run)


def _check_place(format_name: str, field: str, server: str | None) -> None:
    if format_name not in COLUMNS:
        raise InputError(
            f"A file for {WRITERS[format_name].label} {NO_PLACE[field]}. Let the script show it, or use "
            "--format table or --format merchant."
        )
    if format_name == "merchant" and field == "artwork" and not server:
        raise InputError(
            "Google fetches images by their links. Give the public address of `serve` as --server."
        )
    if server and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", server):
        raise InputError("--server takes an address such as https://copy.shop.example.")


def _chosen(
    field: str, copy_set: str | None, product_ids: Collection[str] | None
) -> sa.Select[*tuple[Any, ...]]:
    members, own = live_copy if copy_set is None else copy_set_members, copy_versions.c
    query = (
        sa.select(*products.c["product_id", "format", "shop_fields"], own.copy_id, own.text)
        .add_columns(MAY_SHOW.label("may_show"), IS_DRAWN.label("drawn"))
        .join_from(members, copy_versions, own.copy_id == members.c.copy_id)
        .join(products, products.c.product_id == members.c.product_id)
        .where(is_live_of(field) if copy_set is None else members.c.copy_set == copy_set)
        .order_by(products.c.product_id)
    )
    return query.where(among(products.c.product_id, product_ids)) if product_ids else query


def _ids(row: sa.Row[Any], format_name: str, field: str, drawn: bool) -> list[str]:
    """The rows that a product has in the file."""
    if not row.may_show:
        raise UnfitError("it is not approved")
    if row.drawn != drawn:
        raise UnfitError("it is drawn, which takes --drawn" if row.drawn else "it is no drawn image")
    ids = (
        item_ids(row.product_id, row.format, row.shop_fields)
        if format_name == "merchant"
        else [row.product_id]
    )
    if field == "artwork" and not drawn and len(ids) > 1:
        raise UnfitError("its variants each have their own image")
    return ids


def _save_image(connection: sa.Connection, digest: str, folder: Path, dry_run: bool) -> str:
    image = get_image(connection, digest)
    assert image is not None  # a version is stored only with its image
    name = f"{digest}.{image.media_type.removeprefix('image/')}"
    if not dry_run:
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(image.content)
    return f"{folder.name}/{name}"


def _record(connection: sa.Connection, written: list[sa.Row[Any]], field: str, **export: str | None) -> None:
    export_id = connection.execute(
        exports.insert().values(export).returning(exports.c.export_id)
    ).scalar_one()
    rows = pl.DataFrame(
        [(row.product_id, row.copy_id) for row in written], ["product_id", "copy_id"], orient="row"
    )
    copy_in(connection, exported_copy, rows.with_columns(export_id=export_id, field=pl.lit(field)))
