"""A ticket is the server's signed word of what it gave one visitor.

A view carries it back, so the view is right whatever has changed since, and no worker remembers anything.
It is a signature in hex, and then its fields in base64.
"""

from binascii import b2a_base64
from hashlib import blake2b
from hmac import compare_digest
from typing import Self

import polars as pl
import sqlalchemy as sa

from copylift.store.schema.serving import serving

SIGNATURE = 24  # characters
SHOWN = ("copy_id", "probability", "experiment", "arm", "product_id")


class Tickets:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    @classmethod
    def load(cls, connection: sa.Connection) -> Self:
        return cls(connection.execute(sa.select(serving.c.ticket_secret)).scalar_one())

    def issue(
        self,
        visitor_id: str,
        product_id: str,
        copy_id: str | None,
        probability: float | None = None,
        experiment: str | None = None,
        arm: str | None = None,
    ) -> str:
        fields = f"{copy_id or ''}\0{probability or ''}\0{experiment or ''}\0{arm or ''}\0{product_id}"
        content = b2a_base64(fields.encode(), newline=False).decode()
        return self._sign(visitor_id, content) + content

    def read(self, tickets: pl.Series, visitor_ids: pl.Series) -> pl.DataFrame:
        """The columns of `SHOWN`. All are null unless this workspace issued that ticket to that visitor."""
        sign = self._sign
        genuine = [
            bool(ticket and visitor_id and ticket.isascii())
            and compare_digest(sign(visitor_id, ticket[SIGNATURE:]), ticket[:SIGNATURE])
            for ticket, visitor_id in zip(tickets.to_list(), visitor_ids.to_list(), strict=True)
        ]
        content = pl.when("genuine").then("ticket").str.slice(SIGNATURE).str.decode("base64", strict=False)
        fields = content.cast(pl.String).str.splitn("\0", len(SHOWN)).struct.rename_fields(SHOWN)
        return (
            pl.LazyFrame({"ticket": tickets, "genuine": pl.Series(genuine, dtype=pl.Boolean)})
            .select(fields.struct.unnest())
            .select(pl.when(pl.all() != "").then(pl.all()).name.keep())
            .cast({"probability": pl.Float64})
            .collect(engine="in-memory")
        )

    def _sign(self, visitor_id: str, content: str) -> str:
        # BLAKE2 cannot be extended, so the secret may simply come first. The length keeps the two apart.
        message = f"{len(content)} {content}{visitor_id}"
        return blake2b(self._secret + message.encode()).hexdigest()[:SIGNATURE]
