"""The audit log: who did what in the dashboard. No entry is ever changed."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_jsonable_python
from sqlalchemy.dialects.postgresql import insert

from copylift.errors import RepeatedError
from copylift.store.schema.people import audit_log


@dataclass(frozen=True)
class Entry:
    entry_id: int
    created_at: datetime
    actor: str
    action: str
    subject: str
    detail: dict[str, Any]


def record(
    connection: sa.Connection, token: str, actor: str, action: str, subject: str, detail: Mapping[str, Any]
) -> None:
    """Call it before the action, in its transaction. A second entry of one token waits, and is refused."""
    entry = insert(audit_log).values(
        token=token, actor=actor, action=action, subject=subject, detail=to_jsonable_python(detail)
    )
    if connection.scalar(entry.on_conflict_do_nothing().returning(audit_log.c.entry_id)) is None:
        raise RepeatedError("That is done already.")


def read_entries(connection: sa.Connection, *, before: int | None = None, limit: int = 100) -> list[Entry]:
    """The newest first."""
    query = sa.select(*audit_log.c[tuple(field.name for field in fields(Entry))])
    if before is not None:
        query = query.where(audit_log.c.entry_id < before)
    newest = query.order_by(audit_log.c.entry_id.desc()).limit(limit)
    return [Entry(*row) for row in connection.execute(newest)]
