"""Advancing the loop when nobody is watching."""

from datetime import timedelta

import sqlalchemy as sa

from copylift.errors import ConflictError
from copylift.loop.pulse import check_pulse
from copylift.loop.standing import Standing, read_standing
from copylift.store.schema.loop import rounds
from copylift.store.workspace import Workspace

REST = timedelta(days=1)
"""After a round without a test, or a fault in the catalog would start one at every tick."""


def advance_round(workspace: Workspace, begin: bool = False) -> Standing | None:
    """A person begins the first round, with `begin`. Later ones follow by themselves."""
    with workspace.engine.connect() as connection:
        standing = read_standing(connection, workspace.now())
        ended_at = connection.scalar(sa.select(rounds.c.ended_at).filter_by(round=standing.round))
    rests = (
        standing.outcome in ("nothing to test", "abandoned")
        and ended_at
        and workspace.now() < ended_at + REST
    )
    if not begin and (rests or not standing.round):
        return standing
    from copylift.loop.runner import advance  # a shop that runs no rounds should not load their code

    check_pulse(workspace)
    try:
        return advance(workspace)
    except ConflictError:  # `copylift loop run` is at it
        return None
