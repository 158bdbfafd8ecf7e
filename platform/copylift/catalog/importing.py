"""Importing a catalog: all of it or nothing, with a report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.aliases import AliasLoader, AliasOutcome
from copylift.catalog.copy import MAY_SHOW
from copylift.catalog.entries import SCHEMA
from copylift.catalog.formats.plain import PlainReader
from copylift.catalog.merging import merge_products
from copylift.catalog.products import among, id_array
from copylift.catalog.reading import open_catalog, product_frames
from copylift.catalog.strays import Strays
from copylift.catalog.undo import forget_old_imports
from copylift.errors import InputError
from copylift.files.ahead import read_ahead
from copylift.files.rejects import Rejects
from copylift.files.streams import path_text
from copylift.files.tables import frame_table
from copylift.store.bulk import by_index
from copylift.store.imports import OpenImport, importing
from copylift.store.schema.catalog import catalog_listings, copy_versions, products
from copylift.store.workspace import Workspace


@dataclass(frozen=True)
class CatalogReport:
    products: int
    added: int
    updated: int
    unchanged: int
    aliases: int  # variant ids, SKUs and barcodes that lead to a product
    returned: int  # texts of ours that the shop now shows
    withdrawn: int  # generated texts that the new facts no longer support
    notes: list[str]
    import_id: int | None
    format: str = "table"
    duplicates: int = 0  # rows
    rejected: int = 0  # rows
    reasons: Mapping[str, int] = field(default_factory=dict)
    first_rejected: str | None = None
    rejects_file: str | None = None
    dry_run: bool = False


def import_catalog(
    workspace: Workspace,
    path: Path | str,
    *,
    column_map: Mapping[str, str] | None = None,
    locale: str | None = None,
    format_name: str | None = None,
    dry_run: bool = False,
    rejects_path: Path | None = None,
) -> CatalogReport:
    path = Path(path)
    reader = open_catalog(path, column_map, locale, format_name)
    rejects = Rejects(path, rejects_path, write=not dry_run)
    with importing(workspace, "catalog", path_text(path.absolute()), dry_run=dry_run) as entry:
        with rejects, closing(read_ahead(product_frames(reader, path, rejects))) as frames:
            loaded = _load(workspace, entry, frames)
        report = replace(
            loaded,
            import_id=None if dry_run else entry.import_id,
            format=reader.format,
            duplicates=reader.counts["duplicates"],
            rejected=rejects.count,
            reasons=dict(rejects.reasons),
            first_rejected=rejects.first,
            rejects_file=path_text(rejects.path) if rejects.path else None,
            dry_run=dry_run,
        )
        entry.record(asdict(report))
    return report


def read_catalog(
    path: Path | str,
    *,
    column_map: Mapping[str, str] | None = None,
    locale: str | None = None,
    format_name: str | None = None,
) -> Iterator[pl.DataFrame]:
    """Frames of `product_id, title, description, attributes` and more, for `load_catalog`, less bad rows."""
    path = Path(path)
    reader = open_catalog(path, column_map, locale, format_name)
    rejects = Rejects(path, write=False)
    frames = product_frames(reader, path, rejects)
    if (first := next(frames, None)) is None:
        raise InputError(f"{path} has no usable product ({rejects.first}). Mend its rows.")
    return chain([first], frames)


def load_catalog(
    workspace: Workspace, batches: pl.DataFrame | Iterable[pl.DataFrame], source: str
) -> CatalogReport:
    """Store frames from `read_catalog`, or plain ones of `product_id, title, description` and attributes."""
    with importing(workspace, "catalog", source) as entry:
        frames = [batches] if isinstance(batches, pl.DataFrame) else batches
        report = _load(workspace, entry, (part for frame in frames for part in _as_entries(frame, source)))
        entry.record(asdict(report))
    return report


def _as_entries(frame: pl.DataFrame, source: str) -> Iterator[pl.DataFrame]:
    if set(SCHEMA) <= set(frame.columns):
        yield frame.select(*SCHEMA)
        return
    rejects = Rejects(source, write=False)
    yield from product_frames(PlainReader(frame_table(frame, source), {}, None), source, rejects)
    if rejects.count:
        raise InputError(f"{source}, {rejects.first}. Mend or remove that row.")


def _load(workspace: Workspace, entry: OpenImport, frames: Iterable[pl.DataFrame]) -> CatalogReport:
    connection, import_id = entry.connection, entry.import_id
    connection.execute(sa.text("SET LOCAL jit = off"))
    aliases = AliasLoader(connection, import_id)
    strays = Strays(connection)
    counts: Counter[str] = Counter()
    workspace.progress("Importing the catalog", 0, None)
    for batch, frame in enumerate(frames):
        counts += merge_products(connection, frame, import_id, strays)
        counts.update(products=frame.height, undescribed=_count_undescribed(connection, frame))
        aliases.collect(frame)
        listed = id_array(frame["product_id"])
        connection.execute(
            catalog_listings.insert().values(import_id=import_id, batch=batch, product_ids=listed)
        )
        workspace.progress("Importing the catalog", counts["products"], None)
    outcome = aliases.finish()
    forget_old_imports(connection)
    updated = counts["updated"] + outcome.updated_products
    return CatalogReport(
        products=counts["products"],
        added=counts["added"],
        updated=updated,
        unchanged=counts["products"] - counts["added"] - updated,
        aliases=outcome.stated,
        returned=counts["returned"],
        withdrawn=counts["withdrawn"],
        notes=list(_notes(counts, outcome, _count_untrue_in_shop(connection))),
        import_id=import_id,
    )


def _count_undescribed(connection: sa.Connection, entries: pl.DataFrame) -> int:
    """Of those that the file leaves blank, some keep their stored words."""
    blank = entries.filter(pl.col("description") == "")["product_id"]
    if blank.is_empty():
        return 0
    query = sa.select(sa.func.count()).where(
        among(products.c.product_id, blank), products.c.description == ""
    )
    with by_index(connection):
        return connection.execute(query).scalar_one()


def _count_untrue_in_shop(connection: sa.Connection) -> int:
    query = (
        sa.select(sa.func.count())
        .select_from(products.join(copy_versions, copy_versions.c.copy_id == products.c.shown_copy_id))
        .where(~MAY_SHOW)
    )
    return connection.execute(query).scalar_one()


def _notes(counts: Counter[str], aliases: AliasOutcome, untrue: int) -> Iterator[str]:
    if untrue:
        yield f"Withdrawn texts that the shop still shows: {untrue:,}. Run `copylift export` to replace them."
    if counts["reinstated"]:
        yield f"Withdrawn texts that are true again, and available: {counts['reinstated']:,}."
    if counts["undescribed"]:
        yield (
            f"Products with no description: {counts['undescribed']:,}. "
            "Copy for them can draw only on their titles and attributes."
        )
    if counts["translated"]:
        yield f"Products stored in another language, and now given a translation: {counts['translated']:,}."
    if aliases.shared:
        yield (
            f"SKUs or barcodes that several products share: {aliases.shared:,}, such as "
            f"{aliases.shared_example}. They cannot tell an event's product."
        )
