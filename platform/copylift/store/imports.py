"""Each import is one transaction, entered in a ledger."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from copylift.errors import InputError
from copylift.store.database import take_turn, try_turn
from copylift.store.schema.imports import imports
from copylift.store.workspace import Workspace


@dataclass(frozen=True)
class OpenImport:
    connection: sa.Connection
    import_id: int

    def record(self, report: Mapping[str, Any]) -> None:
        """Times, amounts and paths are kept as text."""
        plain = json.loads(json.dumps(report, default=str))
        self.connection.execute(
            imports.update().where(imports.c.import_id == self.import_id).values(report=plain)
        )


@dataclass(frozen=True)
class Entry:
    import_id: int
    kind: str
    source: str
    report: dict[str, Any] | None
    undone_at: datetime | None
    created_at: datetime


def take_import_turn(connection: sa.Connection, kind: str) -> None:
    take_turn(connection, f"import {kind}")


def try_import_turn(connection: sa.Connection, kind: str) -> bool:
    return try_turn(connection, f"import {kind}")


@contextmanager
def importing(workspace: Workspace, kind: str, source: str, *, dry_run: bool = False) -> Iterator[OpenImport]:
    """Imports of one kind take turns. An error, a kill or a dry run leaves nothing behind."""
    with workspace.engine.connect() as connection:
        take_import_turn(connection, kind)
        entry = imports.insert().values(kind=kind, source=source).returning(imports.c.import_id)
        yield OpenImport(connection, connection.execute(entry).scalar_one())
        if not dry_run:
            connection.commit()


@contextmanager
def undoing(workspace: Workspace, import_id: int) -> Iterator[tuple[sa.Connection, str]]:
    """A transaction in which to take an import back, and the import's kind."""
    chosen = imports.c.import_id == import_id
    with workspace.engine.begin() as connection:
        kind = connection.scalar(sa.select(imports.c.kind).where(chosen)) if 0 < import_id < 2**31 else None
        if kind is None:
            raise InputError(f"There is no import {import_id}. `copylift import list` shows their numbers.")
        take_import_turn(connection, kind)
        if connection.scalar(sa.select(imports.c.undone_at).where(chosen)):
            raise InputError(f"Import {import_id} is already undone.")
        yield connection, kind
        connection.execute(imports.update().where(chosen).values(undone_at=sa.func.now()))


def read_imports(workspace: Workspace) -> list[Entry]:
    with workspace.engine.connect() as connection:
        return [Entry(**row) for row in connection.execute(imports.select().order_by("import_id")).mappings()]
