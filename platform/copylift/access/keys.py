"""API keys. Only a digest is stored: a key is random and long, so a plain hash cannot be searched."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Literal

import sqlalchemy as sa

from copylift.errors import InputError
from copylift.store.schema.serving import api_keys

Scope = Literal["public", "secret"]

LONGEST_NAME = 200
_ORIGIN = re.compile(r"\*|null|https?://(\*\.)?[a-z0-9.-]+(:[0-9]{1,5})?")
_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?")


@dataclass(frozen=True)
class Key:
    key_id: int
    name: str
    scope: Scope
    hint: str
    """How the key begins."""
    origins: Sequence[str]
    count_revenue: bool
    created_at: datetime
    revoked_at: datetime | None

    def allows(self, origin: str) -> bool:
        """Whether a page at this origin may use the key."""
        if origin in self.origins or any(fnmatchcase(origin, allowed) for allowed in self.origins):
            return True
        return self.scope == "public" and _LOOPBACK.fullmatch(origin) is not None


_COLUMNS = api_keys.c[tuple(field.name for field in fields(Key))]


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def create_key(
    connection: sa.Connection,
    scope: Scope,
    *,
    name: str | None = None,
    origins: Sequence[str] = (),
    count_revenue: bool = False,
) -> tuple[Key, str]:
    """The key's record, and its text, which cannot be read again."""
    if scope == "secret" and origins:
        raise InputError("A secret key must never be in a page, so it takes no origins. Use a public key.")
    if name is not None and not (name.isprintable() and len(name) <= LONGEST_NAME):
        raise InputError(f"A key's name is one line of at most {LONGEST_NAME} characters. Shorten it.")
    text = f"cl_{scope}_{secrets.token_hex(20)}"
    hint = text[: len(scope) + 10]
    entry = api_keys.insert().values(
        name=name or hint,
        scope=scope,
        hint=hint,
        digest=digest(text),
        origins=[_origin(origin) for origin in origins],
        count_revenue=count_revenue or scope == "secret",
    )
    return Key(*connection.execute(entry.returning(*_COLUMNS)).one()), text


def set_origins(connection: sa.Connection, key_id: int, origins: Sequence[str]) -> Key:
    if _find(connection, key_id).scope == "secret":
        raise InputError(f"Key {key_id} is secret, and must never be in a page. Use a public key.")
    allowed = [_origin(origin) for origin in origins]
    connection.execute(api_keys.update().filter_by(key_id=key_id).values(origins=allowed))
    return _find(connection, key_id)


def revoke_key(connection: sa.Connection, key_id: int) -> Key:
    if _find(connection, key_id).revoked_at is None:
        connection.execute(api_keys.update().filter_by(key_id=key_id).values(revoked_at=sa.func.now()))
    return _find(connection, key_id)


def delete_key(connection: sa.Connection, key_id: int) -> None:
    connection.execute(api_keys.delete().filter_by(key_id=key_id))


def read_keys(connection: sa.Connection) -> list[Key]:
    return [Key(*row) for row in connection.execute(sa.select(*_COLUMNS).order_by("key_id"))]


def keys_in_force(connection: sa.Connection) -> dict[bytes, Key]:
    """By their digests."""
    rows = connection.execute(sa.select(api_keys.c.digest, *_COLUMNS).filter_by(revoked_at=None))
    return {row[0]: Key(*row[1:]) for row in rows}


def _find(connection: sa.Connection, key_id: int) -> Key:
    for key in read_keys(connection):
        if key.key_id == key_id:
            return key
    raise InputError(f"There is no key {key_id}. `copylift keys list` shows their numbers.")


def _origin(text: str) -> str:
    """As a browser sends it."""
    origin = text.strip().lower().removesuffix("/")
    origin = origin.removesuffix(":443" if origin.startswith("https:") else ":80")
    if not _ORIGIN.fullmatch(origin):
        raise InputError(
            f"{text} is not an origin. Give the scheme and the host in ASCII, without a path, such as "
            "https://shop.example or https://*.shop.example."
        )
    return origin
