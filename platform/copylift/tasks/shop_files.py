"""Files that people bring to the dashboard, and take from it."""

from dataclasses import asdict
from typing import Any
from zipfile import ZipFile

from copylift.catalog.candidates import import_candidates
from copylift.catalog.exporting import export_copy
from copylift.catalog.importing import import_catalog
from copylift.catalog.listing_exports import export_listing_copy
from copylift.catalog.undo import undo_catalog_import
from copylift.desk.uploads import REJECTED, Kind, new_export_folder, upload_path
from copylift.events.importing import Options, import_events
from copylift.events.removal import undo_events_import
from copylift.store.imports import undoing
from copylift.store.workspace import Workspace


def load_upload(workspace: Workspace, name: str, holds: Kind, trial: bool, options: dict[str, Any]) -> Any:
    path = upload_path(workspace.settings, name)
    rejects = path.with_name(REJECTED)
    rejects.unlink(missing_ok=True)
    report: Any
    if holds == "events":
        column_map = options.pop("column_map")
        report = import_events(
            workspace, path, Options(**options, dry_run=trial, rejects_path=rejects), column_map
        )
    else:
        load = import_catalog if holds == "catalog" else import_candidates
        report = load(workspace, path, **options, dry_run=trial, rejects_path=rejects)
    if not trial:
        path.unlink()  # or erasing a visitor would leave their events here
    return asdict(report)


def undo_import(workspace: Workspace, import_id: int) -> tuple[str, dict[str, int]]:
    """The import's kind, and what was taken back."""
    with undoing(workspace, import_id) as (connection, kind):
        if kind == "counts":
            from copylift.uplift.counts import undo_counts_import

            return kind, undo_counts_import(connection, import_id)
        undo = undo_catalog_import if kind == "catalog" else undo_events_import
        return kind, undo(connection, import_id)


def export(workspace: Workspace, field: str, format_name: str | None, **of_images: Any) -> dict[str, Any]:
    """`products, trial, files, notes`. Each file has `file, products`, and perhaps `restore`."""
    folder = new_export_folder(workspace.settings)
    out = folder / f"copylift-{workspace.now():%Y-%m-%d}.{'tsv' if format_name == 'merchant' else 'csv'}"
    if field == "description":
        report = export_copy(workspace, out, format_name=format_name)
        return asdict(report) | {"notes": [*report.settings, *report.notes]}
    listed = export_listing_copy(workspace, out, field, format_name=format_name or "table", **of_images)
    if listed.images:
        out = out.with_suffix(".zip")
        with ZipFile(out, "w") as archive:
            for path in (listed.file, *listed.images.iterdir()):
                archive.write(path, path.relative_to(folder))
    notes = [f"Left out, since {cause}: {count:,}." for cause, count in listed.left_out.items()]
    files = [{"file": out, "products": listed.products}]
    return {"products": listed.products, "trial": None, "files": files, "notes": notes}
