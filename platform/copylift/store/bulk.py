"""Whole frames into and out of Postgres, by COPY."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

BUFFER_BYTES = 1 << 20


def copy_in(connection: sa.Connection, table: sa.Table, frame: pl.DataFrame) -> None:
    """Append the frame's rows to the columns of the same names. JSON columns take JSON text."""
    rows = io.BytesIO()
    # Quoting every string keeps "" apart from NULL, and a text of `\.` from ending the data.
    frame.write_csv(rows, include_header=False, quote_style="non_numeric")
    rows.seek(0)
    _copy(connection, table, frame.columns, "csv", rows)


@dataclass
class BinaryRows:
    """Rows in COPY's binary form, which the server takes twice as fast. They can be sent once."""

    columns: list[str]
    chunks: deque[bytes]

    def read(self, size: int) -> bytes:
        return self.chunks.popleft() if self.chunks else b""


def encode(frames: Iterable[pl.DataFrame]) -> BinaryRows:
    """One or more frames, whose types must be exactly the table's: Int32 for an integer, and so on."""
    from pgpq import ArrowToPostgresBinaryEncoder

    tables = map(_as_arrow, frames)
    first = next(tables)
    encoder = ArrowToPostgresBinaryEncoder(first.schema)
    batches = (batch for table in chain([first], tables) for batch in table.to_batches())
    chunks = [encoder.write_header(), *map(encoder.write_batch, batches), encoder.finish()]
    return BinaryRows(first.column_names, deque(filter(None, chunks)))


def _as_arrow(frame: pl.DataFrame) -> Any:
    """Without a copy, but for bytes, of which the encoder knows only the older layout."""
    older = pl.Binary in frame.dtypes
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest() if older else pl.CompatLevel.newest())


def copy_encoded(connection: sa.Connection, table: sa.Table, rows: BinaryRows) -> None:
    _copy(connection, table, rows.columns, "binary", rows)


def _copy(
    connection: sa.Connection, table: sa.Table, names: list[str], form: str, rows: io.BytesIO | BinaryRows
) -> None:
    quote = connection.dialect.identifier_preparer.quote
    columns = ", ".join(quote(table.c[name].name) for name in names)
    with _cursor(connection) as cursor:
        cursor.copy_expert(
            f"COPY {quote(table.name)} ({columns}) FROM STDIN (FORMAT {form})", rows, BUFFER_BYTES
        )


def stage(connection: sa.Connection, like: sa.Table, frame: pl.DataFrame) -> sa.Table:
    """A temporary table of the frame's rows, typed as in `like`. It lasts until `like` is staged again."""
    columns = [sa.Column(name, like.c[name].type) for name in frame.columns]
    staged = sa.Table(
        f"staged_{like.name}", sa.MetaData(), *columns, prefixes=["TEMPORARY"], postgresql_on_commit="DROP"
    )
    connection.execute(sa.schema.DropTable(staged, if_exists=True))
    connection.execute(sa.schema.CreateTable(staged))
    copy_in(connection, staged, frame)
    return staged


def temporary(connection: sa.Connection, name: str, rows: sa.SelectBase) -> sa.TableClause:
    """The rows as a table with statistics, without which the planner misjudges every join to them."""
    compiled = rows.compile(connection, compile_kwargs={"render_postcompile": True})
    connection.exec_driver_sql(
        f"DROP TABLE IF EXISTS pg_temp.{name}; CREATE TEMPORARY TABLE {name} ON COMMIT DROP AS {compiled}; "
        f"SET LOCAL default_statistics_target = 10; ANALYZE {name}",
        dict(compiled.params),
    )
    return sa.table(name, *(sa.column(key, column.type) for key, column in rows.selected_columns.items()))


@contextmanager
def by_index(connection: sa.Connection) -> Iterator[None]:
    """Keep look-ups on the index. The planner has no statistics of rows that this transaction loaded."""
    settings = ("enable_seqscan", "enable_bitmapscan")
    connection.exec_driver_sql("; ".join(f"SET LOCAL {name} = off" for name in settings))
    yield
    connection.exec_driver_sql("; ".join(f"SET LOCAL {name} = DEFAULT" for name in settings))


@contextmanager
def without_nested_loops(connection: sa.Connection) -> Iterator[None]:
    """For joins of rows that the planner cannot count. A nested loop on a low guess takes hours."""
    connection.exec_driver_sql("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")
    yield
    connection.exec_driver_sql("SET LOCAL enable_nestloop = DEFAULT")


def insert_new(connection: sa.Connection, table: sa.Table, frame: pl.DataFrame) -> int:
    """Insert the rows whose key the table lacks, and count them."""
    rows = sa.select(stage(connection, table, frame))
    statement = insert(table).from_select(frame.columns, rows).on_conflict_do_nothing()
    return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount


def read_frame(connection: sa.Connection, query: sa.SelectBase) -> pl.DataFrame:
    """The query's rows, typed by its columns. Whatever has no type below, such as JSON, arrives as text."""
    compiled = query.compile(connection, compile_kwargs={"render_postcompile": True})
    types = {name: column.type for name, column in query.selected_columns.items()}
    rows = io.BytesIO()
    with _cursor(connection) as cursor:
        cursor.copy_expert(
            cursor.mogrify(f"COPY ({compiled}) TO STDOUT (FORMAT csv, HEADER)", compiled.params), rows
        )
    frame = pl.read_csv(rows.getvalue(), schema={name: _csv_type(kind) for name, kind in types.items()})
    return frame.with_columns(
        pl.col(name) == "t" for name, kind in types.items() if isinstance(kind, sa.Boolean)
    )


def _csv_type(kind: sa.types.TypeEngine[Any]) -> pl.DataType:
    match kind:
        case sa.Integer():
            return pl.Int64()
        case sa.Float():
            return pl.Float64()
        case sa.Numeric():
            return pl.Decimal(38, kind.scale) if kind.scale is not None else pl.Float64()
        case sa.DateTime():
            return pl.Datetime("us", "UTC")
        case sa.Date():
            return pl.Date()
        case _:
            return pl.String()


def _cursor(connection: sa.Connection) -> Any:
    if not connection.in_transaction():
        connection.begin()
    return connection.connection.cursor()
