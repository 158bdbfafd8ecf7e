"""Live events, between their acknowledgement and the events table.

A deposit needs no lock and touches no large index, so neither an import nor a refresh can hold up a shop's
orders. Admission loads them as an import would, many deposits at a time.
"""

import io
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
import psycopg2
import sqlalchemy as sa

from copylift.events.appending import Appender
from copylift.events.erased import Erased
from copylift.events.findings import MOST_TYPES, Findings, survey_rows
from copylift.events.rows import completed
from copylift.events.turns import ADMISSION, KIND, TURN
from copylift.files.tables import ROW
from copylift.store.bulk import copy_encoded, encode
from copylift.store.database import take_turn, try_turn
from copylift.store.imports import OpenImport, try_import_turn
from copylift.store.schema.events import events, stale_imports
from copylift.store.schema.imports import imports
from copylift.store.schema.serving import event_inbox
from copylift.store.workspace import Workspace

SOURCE = "(live events)"
ADMITTED_AT_ONCE = 200_000

_WAITING = event_inbox.c.problem.is_(None)
_UNLOADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, psycopg2.DataError, sa.exc.DataError)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backlog:
    waiting: int = 0
    set_aside: int = 0


def deposit(connection: sa.Connection, rows: pl.DataFrame) -> None:
    """Store what a `Screen` let through."""
    content = io.BytesIO()
    filled = pl.DataFrame([cells for cells in rows if cells.name != ROW and cells.count()])
    filled.write_ipc_stream(content, compression="lz4", compat_level=pl.CompatLevel.oldest())
    batch = pl.DataFrame(
        {"events": pl.Series([rows.height], dtype=pl.Int32), "content": [content.getvalue()]}
    )
    connection.exec_driver_sql("SET LOCAL synchronous_commit = on")  # whatever the server is tuned to
    copy_encoded(connection, event_inbox, encode([batch]))


def read_backlog(workspace: Workspace) -> Backlog:
    total = sa.func.sum(event_inbox.c.events)
    query = sa.select(*(sa.func.coalesce(total.filter(chosen), 0) for chosen in (_WAITING, ~_WAITING)))
    with workspace.engine.connect() as connection:
        return Backlog(*connection.execute(query).one())


def admit(workspace: Workspace) -> bool:
    """Load all that was acknowledged before this call. False if an import has the turn, and they wait."""
    with workspace.engine.begin() as connection:
        if connection.scalar(sa.select(event_inbox.c.batch_id).where(_WAITING).limit(1)) is None:
            return True
        take_turn(connection, ADMISSION)
        if not try_import_turn(connection, KIND):
            return False
        admit_all(connection)
        return True


def admit_all(connection: sa.Connection) -> None:
    """For a caller who holds the turn of event imports."""
    take_turn(connection, TURN)
    for batch_ids in _portions(connection):
        _admit(connection, batch_ids)


def admit_some(workspace: Workspace) -> bool:
    """Load the oldest events, unless that means waiting for anybody."""
    with workspace.engine.begin() as connection:
        if (
            try_turn(connection, ADMISSION)
            and try_import_turn(connection, KIND)
            and try_turn(connection, TURN)
        ):
            for batch_ids in _portions(connection)[:1]:
                _admit(connection, batch_ids)
                return True
    return False


def _portions(connection: sa.Connection) -> Sequence[Sequence[int]]:
    before = sa.func.sum(event_inbox.c.events).over(order_by=event_inbox.c.batch_id) - event_inbox.c.events
    batches = sa.select(event_inbox.c.batch_id, (before // ADMITTED_AT_ONCE).label("portion")).where(_WAITING)
    batch_id, portion = batches.subquery().c
    return connection.scalars(
        sa.select(sa.func.array_agg(batch_id)).group_by(portion).order_by(portion)
    ).all()


def _admit(connection: sa.Connection, batch_ids: Sequence[int]) -> None:
    """A batch that cannot be loaded is kept aside, or it would stop every later event and every readout."""
    chosen = event_inbox.c.batch_id == sa.any_(sa.literal(batch_ids, sa.ARRAY(sa.BigInteger)))
    try:
        with connection.begin_nested():
            taken = event_inbox.delete().where(chosen).returning(*event_inbox.c["batch_id", "content"])
            frames = [pl.read_ipc_stream(content) for _, content in sorted(connection.execute(taken))]
            _load(connection, completed(pl.concat(frames, how="diagonal", rechunk=True).with_row_index(ROW)))
    except _UNLOADABLE as error:
        if len(batch_ids) > 1:
            middle = len(batch_ids) // 2
            _admit(connection, sorted(batch_ids)[:middle])
            _admit(connection, sorted(batch_ids)[middle:])
        else:
            _log.error("Batch %d of event_inbox was set aside: %s", batch_ids[0], type(error).__name__)
            connection.execute(event_inbox.update().where(chosen).values(problem=str(error)))


def _load(connection: sa.Connection, rows: pl.DataFrame) -> None:
    rows = Erased(connection).leave_out(rows)
    if rows.is_empty():
        return
    # One entry of the ledger takes all live events until the next refresh has counted it.
    uncounted = (
        sa.select(*imports.c["import_id", "report"])
        .join(stale_imports, stale_imports.c.import_id == imports.c.import_id)
        .where(imports.c.source == SOURCE)
    )
    fresh = imports.insert().values(kind=KIND, source=SOURCE, report={"added": 0, "types": {}})
    import_id, report = (
        connection.execute(uncounted).first()
        or connection.execute(fresh.returning(*imports.c["import_id", "report"])).one()
    )
    opened = OpenImport(connection, import_id)
    appender, findings = Appender(connection, import_id, keep_repeats=True), Findings(opened)
    filled = [cells.name for cells in rows if cells.name in events.c and cells.null_count() < len(cells)]
    added = appender.append(appender.prepare(rows.select(ROW, *filled)))
    findings.add(survey_rows(rows))
    findings.store(count_unknown=False)
    types = Counter(report["types"]) + findings.types
    opened.record({"added": report["added"] + added, "types": dict(types.most_common(MOST_TYPES))})
