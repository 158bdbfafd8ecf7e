"""Why the loop stands still. Tests go on meanwhile, and are still stopped if they do harm."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.store.schema.loop import pauses

Cause = Literal["person", "failure", "harm", "stalled", "change"]
IN_THE_DATA = ("stalled", "change")
"""These pause only learning, and end by themselves."""
WAIVER = timedelta(days=21)
"""By then a lasting change has become the usual traffic."""


@dataclass(frozen=True)
class Pause:
    cause: Cause
    reason: str
    since: datetime

    @property
    def only_learning(self) -> bool:
        return self.cause in IN_THE_DATA


def read_pauses(connection: sa.Connection, now: datetime) -> list[Pause]:
    holds = pauses.c.waived_until.is_(None) | (pauses.c.waived_until <= now)
    query = sa.select(*pauses.c["cause", "reason", "since"]).where(holds)
    return [Pause(*row) for row in connection.execute(query.order_by(*pauses.c["since", "cause"]))]


def begin_pause(connection: sa.Connection, cause: Cause, reason: str, now: datetime) -> datetime:
    """When it began, which is earlier than `now` if the cause was known."""
    entry = insert(pauses).values(cause=cause, reason=reason, since=now)
    entry = entry.on_conflict_do_update(index_elements=["cause"], set_={"reason": reason})
    since: datetime = connection.execute(entry.returning(pauses.c.since)).scalar_one()
    return since


def end_pause(connection: sa.Connection, cause: Cause) -> None:
    connection.execute(pauses.delete().filter_by(cause=cause))


def lift_pauses(connection: sa.Connection, now: datetime) -> None:
    """All of them. A fault in the data that is still there does not pause learning again for a while."""
    connection.execute(pauses.delete().where(pauses.c.cause.not_in(IN_THE_DATA)))
    connection.execute(pauses.update().values(waived_until=now + WAIVER))
