"""Backing up one moment of the database, with its models' files, while the services run.

Rows go by COPY, and a restore builds the tables by the migrations. So neither needs a pg_dump of the server's
version, a backup moves between Postgres versions either way, and no SQL in a file is ever run.
"""

import io
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from psycopg2.sql import SQL, Identifier

from copylift.errors import InputError, UnavailableError
from copylift.files.output import explaining_write_errors, replacing, sync
from copylift.store import backup_file
from copylift.store.backup_file import CHUNK_BYTES, Manifest, Table
from copylift.store.model_store import files_in
from copylift.store.models import find_files, holding_files
from copylift.store.workspace import Workspace

FOLDER = "backups"
KEPT_BEFORE_UPGRADES = 2
ABANDONED_SECONDS = 3600
PASSING = ("serving_changes",)
"""Tables whose rows mean something only where they were written."""

WITHOUT_TIME_LIMITS = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"
TABLES = """
    SELECT relname, array_agg(attname::text ORDER BY attnum)
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = to_regnamespace('copylift') AND relkind = 'r' AND relname <> 'alembic_version'
        AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    GROUP BY relname ORDER BY relname
"""
_SEQUENCES = """
    SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'copylift' AND last_value IS NOT NULL
"""
# Through JSON, because a database that awaits its upgrade may lack the column.
_MODELS = "SELECT model_id, folder FROM models WHERE to_jsonb(models) ->> 'pruned_at' IS NULL ORDER BY 1"


@dataclass(frozen=True)
class Backup:
    file: Path
    size: int
    created_at: datetime
    revision: str
    rows: int
    models: int
    missing_models: list[int]
    """Those whose files could not be found or fetched."""

    @classmethod
    def of(cls, file: Path, manifest: Manifest) -> "Backup":
        size, models, missing = file.stat().st_size, len(manifest.models), manifest.missing_models
        return cls(file, size, manifest.created_at, manifest.revision, manifest.rows, models, missing)


def back_up(workspace: Workspace, file: Path) -> Backup:
    """The file appears whole or not at all, and only its owner can read it."""
    with (
        replacing(file, private=True) as out,
        ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        holding_files(workspace),
    ):
        with _snapshot(workspace) as cursor:
            ((revision, created_at),) = rows_of(cursor, "SELECT version_num, now() FROM alembic_version")
            tables = _write_tables(workspace, cursor, archive)
            sequences, models = dict(rows_of(cursor, _SEQUENCES)), dict(rows_of(cursor, _MODELS))
        files = _write_models(workspace, list(models.values()), archive)
        missing = [model_id for model_id, folder in models.items() if folder not in files]
        manifest = Manifest(backup_file.FORMAT, revision, created_at, tables, sequences, files, missing)
        archive.writestr(backup_file.MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    return Backup.of(file, manifest)


def back_up_into(workspace: Workspace, folder: Path, keep: int, name: str = "copylift") -> Backup:
    """Add a backup to the folder, and then delete all but the newest `keep` of its name.

    The last one that lacks no model stays too.
    """
    with explaining_write_errors(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for partial in folder.glob(".*.partial"):  # of a killed backup
        with suppress(OSError):
            if partial.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                partial.unlink()
    made = back_up(workspace, folder / f"{name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.zip")
    ours = re.compile(rf"{name}-\d{{8}}T\d{{6}}Z\.zip").fullmatch
    with explaining_write_errors(folder):
        sync(folder)  # before the old ones go
        older = sorted(file for file in folder.iterdir() if ours(file.name) and file != made.file)
        whole = next(filter(backup_file.lacks_no_model, older[::-1]), None) if made.missing_models else None
        for file in older[::-1][max(keep - 1, 0) :]:
            if file != whole:
                file.unlink(missing_ok=True)
    return made


def back_up_before_upgrade(workspace: Workspace) -> None:
    try:
        back_up_into(workspace, workspace.settings.home / FOLDER, KEPT_BEFORE_UPGRADES, "before-upgrade")
    except (InputError, UnavailableError) as error:
        cause = str(error).removesuffix(" Choose another path.")
        raise UnavailableError(
            f"The database needs an upgrade, and the backup that comes first failed. {cause} Mend that or, "
            "if you have a backup of your own, set COPYLIFT_BACKUP_BEFORE_UPGRADE=false."
        ) from None


def rows_of(cursor: Any, query: Any) -> list[Any]:
    cursor.execute(query)
    return list(cursor.fetchall())


def listed(names: Any) -> Any:
    return SQL(", ").join(map(Identifier, names))


@contextmanager
def _snapshot(workspace: Workspace) -> Iterator[Any]:
    with workspace.engine.connect() as connection:
        try:
            cursor = connection.connection.cursor()
            names = ["alembic_version", *dict(rows_of(cursor, TABLES))]
            connection.connection.rollback()
            cursor.execute(
                f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {WITHOUT_TIME_LIMITS}; "
                "SET LOCAL extra_float_digits = 3; SET LOCAL intervalstyle = postgres; "
                "SET LOCAL synchronize_seqscans = off"  # block range indexes need the rows in their order
            )
            # Before the snapshot is taken, to which a table that was rewritten since would look empty.
            cursor.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(listed(names)))
            yield cursor
        finally:
            connection.invalidate()  # a failure may have left it in the middle of a COPY


def _write_tables(workspace: Workspace, cursor: Any, archive: ZipFile) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    wanted = [(name, columns) for name, columns in rows_of(cursor, TABLES) if name not in PASSING]
    for name, columns in wanted:
        workspace.progress("Backing up the database", len(tables), len(wanted))
        member: Any = archive.open(backup_file.table_member(name), "w", force_zip64=True)
        with io.BufferedWriter(member, CHUNK_BYTES) as rows:
            cursor.copy_expert(SQL("COPY {} ({}) TO STDOUT").format(Identifier(name), listed(columns)), rows)
        tables[name] = Table(columns, cursor.rowcount)
    return tables


def _write_models(workspace: Workspace, folders: list[str], archive: ZipFile) -> dict[str, list[str]]:
    written: dict[str, list[str]] = {}
    for done, folder in enumerate(folders):
        workspace.progress("Backing up the models", done, len(folders))
        try:
            path = find_files(workspace, folder)
        except UnavailableError:  # a model store that is down must not cost the database its backup
            path = None
        if path:
            written[folder] = files_in(path)
            for file in written[folder]:
                entry = ZipInfo(backup_file.model_member(folder, file))  # weights do not compress
                with _opened(path / file) as source, archive.open(entry, "w", force_zip64=True) as member:
                    shutil.copyfileobj(source, member, CHUNK_BYTES)
    return written


def _opened(file: Path) -> io.BufferedReader:
    try:
        return file.open("rb")
    except OSError as error:
        raise UnavailableError(f"Cannot read {file}: {error.strerror}. Check its owner and mode.") from None
