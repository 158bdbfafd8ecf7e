"""Appending events whose keys are new, at the speed of COPY.

Imports take turns, so the client can tell which keys are new and no row needs ON CONFLICT.
Rows go in sorted by key, so that each batch passes through the index once.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa

from copylift.events.turns import TURN
from copylift.files.tables import ROW
from copylift.store.bulk import BinaryRows, by_index, copy_encoded, encode, read_frame
from copylift.store.database import try_turn
from copylift.store.schema.events import events, repeated_events

FILTER_WORDS = 1 << 23
CHUNK_ROWS = 20_000
LOOKUP_KEYS = 200_000
_SEPARATOR = "\n"
_PLACE = next(index for index in events.indexes if index.name == "ix_events_place")


@dataclass
class Prepared:
    """A batch, split into the rows that are surely new and those whose keys must be looked up."""

    new: BinaryRows
    new_records: int
    doubtful: pl.DataFrame


class SeenFilter:
    """A Bloom filter of fixed size. As it fills up, more is taken for seen that was not."""

    def __init__(self) -> None:
        self._words = np.zeros(FILTER_WORDS, np.uint32)
        self._first: pl.Series | None = None

    def note(self, hashes: pl.Series) -> pl.Series:
        """Enter the hashes. True for those that an earlier call may have entered."""
        if self._first is None:  # so that a load of one batch never touches the filter's pages
            self._first = hashes
            return pl.repeat(False, len(hashes), eager=True)
        if len(self._first):
            self._enter(self._first)
            self._first = self._first.clear()
        return self._enter(hashes)

    def _enter(self, hashes: pl.Series) -> pl.Series:
        codes = hashes.to_numpy()
        places = ((codes >> 32) & (FILTER_WORDS - 1)).astype(np.intp)
        low, one = codes.astype(np.uint32), np.uint32(1)
        bits = (one << (low & 31)) | (one << (low >> 5 & 31)) | (one << (low >> 10 & 31))
        seen = self._words[places] & bits == bits
        np.bitwise_or.at(self._words, places, bits)
        return pl.Series(seen)


class Appender:
    """`prepare` needs no database, so one thread can run it while another runs `append`."""

    def __init__(self, connection: sa.Connection, import_id: int, keep_repeats: bool) -> None:
        self._connection = connection
        self._import_id = import_id
        self._keep_repeats = keep_repeats
        key = events.c.event_id
        self._stored_range = connection.execute(sa.select(sa.func.min(key), sa.func.max(key))).one()
        self.began_empty = self._stored_range[0] is None
        self._seen = SeenFilter()
        self._doubtful: list[pl.DataFrame] = []
        self.keyed = True

    def drop_key(self) -> None:
        """In an empty table that nobody is reading, leave the key and the index on time to be built last."""
        with suppress(sa.exc.OperationalError), self._connection.begin_nested():
            # Or a refresh would wait for the table, while this import waited for the refresh.
            if self.began_empty and try_turn(self._connection, TURN):
                self._connection.exec_driver_sql(
                    "LOCK events NOWAIT; ALTER TABLE events DROP CONSTRAINT events_pkey"
                )
                _PLACE.drop(self._connection)
                self.keyed = False

    def prepare(self, rows: pl.DataFrame) -> Prepared:
        """Of rows with one key, the first stands."""
        keys, records = rows["event_id"], rows[ROW]
        hashes = keys.hash()
        doubtful = self._seen.note(hashes)
        if not self.began_empty:
            doubtful |= (keys >= self._stored_range[0]) & (keys <= self._stored_range[1])
        if records.n_unique() < len(records):  # a record's rows stay together, to be counted once
            doubtful = records.is_in(records.filter(doubtful).implode())
        first = hashes.is_first_distinct()
        if not first.all():  # hashes alone could take two keys for one
            shared = hashes.is_in(hashes.filter(~first).implode()).arg_true()
            first = first.scatter(shared, keys.gather(shared).is_first_distinct())
        order = _index_order(keys) if self.keyed else pl.int_range(len(keys), dtype=pl.UInt32, eager=True)
        new, unsure = (order.filter((first & chosen).gather(order)) for chosen in (~doubtful, doubtful))
        return Prepared(self._encode(rows, new), records.gather(new).n_unique(), rows[unsure])

    def append(self, batch: Prepared) -> int:
        """Store a batch, and count the source's records that this call adds."""
        copy_encoded(self._connection, events, batch.new)
        self._doubtful.append(batch.doubtful if self.keyed else _detached(batch.doubtful))
        waiting = sum(rows.height for rows in self._doubtful)
        return batch.new_records + (self.finish() if self.keyed or waiting > LOOKUP_KEYS else 0)

    def finish(self) -> int:
        """Settle the rows that wait for a look-up, and count the records that they add."""
        if not self.keyed:
            self._connection.exec_driver_sql(
                "SET LOCAL maintenance_work_mem = '512MB'; ALTER TABLE events ADD PRIMARY KEY (event_id)"
            )
            _PLACE.create(self._connection)
            self.keyed = True
        if not self._doubtful:
            return 0
        doubtful = pl.concat(self._doubtful, how="diagonal")
        if len(self._doubtful) > 1:
            doubtful = doubtful.unique("event_id", keep="first", maintain_order=True)
        self._doubtful.clear()
        added = [doubtful[ROW].clear()]
        for rows in doubtful.iter_slices(LOOKUP_KEYS):
            holder = self._holders(rows["event_id"])
            new, repeats = holder.is_null(), (holder != self._import_id) & self._keep_repeats
            added.append(rows[ROW].filter(new))
            for table, chosen in ((events, new), (repeated_events, repeats)):
                if chosen.any():
                    copy_encoded(self._connection, table, self._encode(rows, chosen.arg_true()))
        return pl.concat(added).n_unique()

    def _holders(self, keys: pl.Series) -> pl.Series:
        """The import that holds each key, or null."""
        listed = sa.select(sa.func.string_to_array(keys.str.join(_SEPARATOR).item(), _SEPARATOR))
        # Hidden in a subquery, the keys go to the index in one sorted pass and cost no planning.
        wanted = sa.cast(listed.scalar_subquery(), sa.ARRAY(sa.Text))
        query = sa.select(*events.c["event_id", "import_id"]).where(events.c.event_id == sa.any_(wanted))
        with by_index(self._connection):
            found = read_frame(self._connection, query)
        return keys.to_frame().join(found, on="event_id", how="left", maintain_order="left")["import_id"]

    def _encode(self, rows: pl.DataFrame, order: pl.Series) -> BinaryRows:
        rows = rows.drop(ROW).with_columns(import_id=pl.lit(self._import_id, pl.Int32))
        return encode(rows[order.slice(start, CHUNK_ROWS)] for start in range(0, len(order) or 1, CHUNK_ROWS))


def _detached(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy, since a selection of rows keeps all the text of its batch alive."""
    return pl.DataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))


def _index_order(keys: pl.Series) -> pl.Series:
    """Sorted by the first bytes that differ, as a number: near enough, and many times faster than as text."""
    least, greatest = str(keys.min()).encode(), str(keys.max()).encode()
    shared = next((at for at, byte in enumerate(least) if byte != greatest[at]), len(least))
    if (keys.str.len_bytes() < shared + 16).any():
        keys = keys + "\0" * 16
    return (
        keys.cast(pl.Binary)
        .bin.slice(shared, 16)
        .bin.reinterpret(dtype=pl.UInt128, endianness="big")
        .arg_sort()
    )
