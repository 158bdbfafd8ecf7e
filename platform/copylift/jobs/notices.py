"""What people must be told. A notice is stored with the change that it reports, and sent by a job."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.jobs.queue import enqueue
from copylift.store.schema.jobs import notices

Topic = Literal["review", "verdict", "harm", "failure", "data"]
SEND = "notify"


@dataclass(frozen=True)
class Notice:
    notice_id: int
    topic: Topic
    title: str
    body: str
    created_at: datetime


def tell(connection: sa.Connection, topic: Topic, key: str, title: str, body: str, send: bool = True) -> None:
    """Once for each key of a topic, however often it is called."""
    entry = insert(notices).values(key=f"{topic} {key}", topic=topic, title=title, body=body)
    notice_id = connection.scalar(entry.on_conflict_do_nothing().returning(notices.c.notice_id))
    if notice_id and send:
        enqueue(connection, SEND, {"notice_id": notice_id})


def was_told(connection: sa.Connection, topic: Topic, key: str) -> bool:
    return connection.scalar(sa.select(notices.c.notice_id).filter_by(key=f"{topic} {key}")) is not None


def read_notices(connection: sa.Connection, limit: int = 50) -> list[Notice]:
    """Newest first."""
    query = sa.select(*notices.c["notice_id", "topic", "title", "body", "created_at"])
    return [
        Notice(*row) for row in connection.execute(query.order_by(notices.c.notice_id.desc()).limit(limit))
    ]
