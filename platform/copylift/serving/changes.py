"""What has changed since a server last looked, from the log that triggers write.

A mark holds Postgres's snapshot, which says what transactions were seen, however slowly they commit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from copylift.store.bulk import read_frame
from copylift.store.schema.serving import serving_changes
from copylift.store.workspace import Workspace

RULES = "rules"
TRUSTED_FOR = timedelta(hours=1)  # the log keeps a day

_UNSEEN = """
    transaction_id >= pg_snapshot_xmin(CAST(:snapshot AS pg_snapshot))::text::bigint
    AND NOT pg_visible_in_snapshot(transaction_id::text::xid8, CAST(:snapshot AS pg_snapshot))
    AND pg_visible_in_snapshot(transaction_id::text::xid8, pg_current_snapshot())
"""  # a restored backup has another server's numbers, which the last line leaves out
_NOW = sa.text("SELECT pg_current_snapshot()::text, now(), pg_postmaster_start_time()")


@dataclass(frozen=True)
class Mark:
    snapshot: str
    at: datetime
    server_started_at: datetime


class Changes:
    """Between a mark and the moment that `connection` sees."""

    def __init__(self, connection: sa.Connection, since: Mark | None) -> None:
        self.connection = connection
        self.mark = Mark(*connection.execute(_NOW).one())
        # A server that has restarted may be a standby or a backup, with another past.
        self.everything = (
            since is None
            or since.server_started_at != self.mark.server_started_at
            or self.mark.at - since.at > TRUSTED_FOR
        )
        self._unseen = sa.text(_UNSEEN).bindparams(snapshot=(since or self.mark).snapshot)
        self.topics: set[str] = set()
        if since and since.snapshot != self.mark.snapshot:
            self.topics.update(connection.scalars(sa.select(serving_changes.c.topic).where(self._unseen)))

    def ids(self, *topics: str) -> list[str]:
        if self.topics.isdisjoint(topics):
            return []
        listed = sa.select(sa.func.unnest(serving_changes.c.ids).label("id"))
        query = listed.where(serving_changes.c.topic.in_(topics), self._unseen)
        return read_frame(self.connection, query)["id"].unique().sort().to_list()


@contextmanager
def changes_since(workspace: Workspace, mark: Mark | None) -> Iterator[Changes]:
    with workspace.engine.connect() as connection:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield Changes(connection, mark)
