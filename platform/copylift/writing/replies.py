"""A teacher's replies. Each is stored as it comes, and never asked or paid for twice."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.catalog.products import among
from copylift.store.schema.writing import teacher_replies

MOST_REPLY_TOKENS = 200
TEMPERATURE = 0.7
REFUSED, CUT_OFF = "was refused by the teacher", "is cut off"


class Reply(NamedTuple):
    text: str
    problem: str | None = None
    cost: float = 0.0


def read_replies(connection: sa.Connection, teacher: str, questions: Iterable[str]) -> dict[str, Reply]:
    asked = {_digest(teacher, question): question for question in questions}
    query = sa.select(*teacher_replies.c["digest", "text", "problem", "cost"])
    rows = connection.execute(query.where(among(teacher_replies.c.digest, asked)))
    return {asked[digest]: Reply(*reply) for digest, *reply in rows}


def store_reply(connection: sa.Connection, teacher: str, question: str, reply: Reply) -> Reply:
    """Give it back as stored, without what is not text."""
    reply = reply._replace(text=reply.text.replace("\0", "").encode(errors="replace").decode())
    entry = insert(teacher_replies).values(
        digest=_digest(teacher, question), teacher=teacher, **reply._asdict()
    )
    connection.execute(entry.on_conflict_do_nothing())
    return reply


def total_cost(connection: sa.Connection) -> float:
    return float(connection.scalar(sa.select(sa.func.sum(teacher_replies.c.cost))) or 0)


def _digest(teacher: str, question: str) -> str:
    return hashlib.blake2b(f"{teacher}\0{question}".encode(), digest_size=16).hexdigest()
