"""A ticket is the server's signed word of what it gave one visitor.

A view carries it back, so the view is right whatever has changed since, and no worker remembers anything.
"""

import hashlib
import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Self

import msgspec
import sqlalchemy as sa

from copylift.store.schema.serving import serving

SIGNATURE_BYTES = 12
SHOWN = ("product_id", "copy_id", "probability", "experiment", "arm")
Shown = tuple[str, str | None, float | None, str | None, str | None]

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Shown).decode


class Tickets:
    def __init__(self, secret: bytes) -> None:
        self._keyed = hashlib.blake2b(key=secret, digest_size=SIGNATURE_BYTES)

    @classmethod
    def load(cls, connection: sa.Connection) -> Self:
        return cls(connection.execute(sa.select(serving.c.ticket_secret)).scalar_one())

    def issue(self, visitor_id: str, shown: Shown) -> str:
        content = _encode(shown)
        return urlsafe_b64encode(self._sign(visitor_id, content) + content).rstrip(b"=").decode()

    def read(self, visitor_id: str, ticket: str) -> Shown | None:
        """None unless this workspace issued the ticket to this visitor."""
        try:
            raw = urlsafe_b64decode(ticket + "==")
        except ValueError:
            return None
        signature, content = raw[:SIGNATURE_BYTES], raw[SIGNATURE_BYTES:]
        return _decode(content) if hmac.compare_digest(signature, self._sign(visitor_id, content)) else None

    def _sign(self, visitor_id: str, content: bytes) -> bytes:
        signer = self._keyed.copy()
        signer.update(_encode(visitor_id) + content)  # its length comes first, so the two cannot be recut
        return signer.digest()
