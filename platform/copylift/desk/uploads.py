"""Files on their way in and out. They lie in the workspace, where the worker finds them, for a week."""

import hashlib
import re
import shutil
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from copylift.catalog.candidates import open_candidates
from copylift.catalog.formats import plain as plain_catalog
from copylift.catalog.reading import open_catalog
from copylift.desk import work
from copylift.desk.session import Desk
from copylift.errors import NotReadyError
from copylift.events import importing, rows
from copylift.files.output import replacing
from copylift.files.tables import ROW, is_xml, open_table
from copylift.files.values import as_text
from copylift.jobs.queue import Job
from copylift.settings import Settings

Kind = Literal["catalog", "events", "candidates"]
UPLOADS, EXPORTS, REJECTED = "uploads", "exports", "rejected rows.csv"
KEPT_SECONDS = 7 * 86_400
SHOWN_ROWS, SHOWN_REJECTS, SHOWN_COLUMNS = 5, 20, 12
COLUMNS: dict[Kind, tuple[str, ...]] = {
    "catalog": plain_catalog.REQUIRED,
    "events": (*rows.REQUIRED, "order_id", "quantity", "amount", "currency", "experiment", "arm", "copy_id"),
    "candidates": ("product_id", "text"),
}
"""Those that a person can point out in a plain table."""


@dataclass(frozen=True)
class Upload:
    name: str
    """Within the folder of uploads."""
    columns: list[str]
    first_rows: list[dict[str, str | None]]


def upload_path(settings: Settings, name: str) -> Path:
    return settings.home / UPLOADS / name


def receive(desk: Desk, file_name: str, content: bytes) -> Upload:
    """Store a file, and read its first rows. The same file always gets the same place."""
    with desk.workspace.engine.connect() as connection:
        desk.require(connection, "editor")
    clear_old_files(desk.own.settings)
    safe = re.sub(r"[^\w.() -]", "_", file_name).lstrip(".")[-60:] or "file"
    name = f"{hashlib.blake2b(content, digest_size=10).hexdigest()}/{safe.replace(REJECTED, 'rows.csv')}"
    path = upload_path(desk.own.settings, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)
    if is_xml(path):
        return Upload(name, [], [])
    table = open_table(path)
    return Upload(name, table.columns, _shown(next(table.batches()), SHOWN_ROWS))


def _shown(frame: pl.DataFrame, count: int) -> list[dict[str, str | None]]:
    columns = frame.drop(ROW).head(count).get_columns()[:SHOWN_COLUMNS]
    return pl.DataFrame([as_text(cells) for cells in columns]).to_dicts()


def recognise(desk: Desk, upload: Upload, kind: Kind, column_map: Mapping[str, str], field: str) -> str:
    """The file's format. Raises InputError where a column that is needed cannot be found."""
    path = upload_path(desk.own.settings, upload.name)
    if kind == "catalog":
        return open_catalog(path, column_map, None, None).format
    if kind == "events":
        return importing.open_events(path, column_map)[0]
    open_candidates(path, column_map, field)
    return "table"


def load(desk: Desk, upload: Upload, kind: Kind, *, trial: bool, **options: Any) -> Job:
    action = "tried" if trial else "imported"
    subject = f"{kind} from {Path(upload.name).name}"
    return work.request(
        desk, action, subject, "upload", name=upload.name, holds=kind, trial=trial, options=options
    )


def read_rejected(desk: Desk, job: Job) -> list[dict[str, str | None]]:
    """The first rows that an import set aside, each with `row` and `reason`."""
    path = _rejected_path(desk, job)
    return _shown(next(open_table(path).batches()), SHOWN_REJECTS) if path.exists() else []


def rejected_file(desk: Desk, job: Job) -> bytes:
    """Rows of events name visitors, so of those it gives only the numbers."""
    if job.arguments["holds"] != "events":
        return _read(_rejected_path(desk, job))
    numbers = pl.concat(open_table(_rejected_path(desk, job)).batches(["row"]))
    return numbers.drop(ROW).write_csv().encode()


def _rejected_path(desk: Desk, job: Job) -> Path:
    with desk.workspace.engine.connect() as connection:
        desk.require(connection, "editor")
    return upload_path(desk.own.settings, job.arguments["name"]).with_name(REJECTED)


def undo(desk: Desk, import_id: int) -> None:
    work.request(desk, "undid", f"import {import_id}", "undo_import", import_id=import_id)


def export(desk: Desk, field: str, format_name: str | None, **of_images: Any) -> None:
    with desk.acting("editor", "exported", "the live copy", field=field, format=format_name) as connection:
        clear_old_files(desk.own.settings)
        work.hand_over(desk, connection, "export", {"field": field, "format_name": format_name, **of_images})


def new_export_folder(settings: Settings) -> Path:
    folder = settings.home / EXPORTS / uuid.uuid4().hex
    folder.mkdir(parents=True)
    return folder


def exported_file(desk: Desk, path: str) -> bytes:
    return _read(desk.own.settings.home.joinpath(EXPORTS, *Path(path).parts[-2:]))


def is_kept(job: Job) -> bool:
    return job.finished_at is not None and time.time() - job.finished_at.timestamp() < KEPT_SECONDS


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise NotReadyError(f"{path.name} is no longer kept. Make it again.") from None


def clear_old_files(settings: Settings) -> None:
    for folder in (*settings.home.glob(f"{UPLOADS}/*"), *settings.home.glob(f"{EXPORTS}/*")):
        if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
