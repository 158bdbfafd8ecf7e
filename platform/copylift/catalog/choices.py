"""The shop's recorded choices: what was chosen, by whom and when."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from copylift.catalog.text import one_line
from copylift.errors import InputError
from copylift.store.schema.catalog import shop_choices

Name = Literal["automatic approval", "automatic shipping", "threshold", "policy", "metrics"]
LONGEST_NAME = 200


@dataclass(frozen=True)
class Choice:
    value: Any
    chosen_by: str
    chosen_at: datetime


def read_choice(connection: sa.Connection, name: Name) -> Choice | None:
    query = sa.select(*shop_choices.c["value", "chosen_by", "created_at"]).filter_by(name=name)
    row = connection.execute(query.order_by(shop_choices.c.choice_id.desc()).limit(1)).first()
    return Choice(*row) if row else None


def choose(connection: sa.Connection, name: Name, value: Any, chosen_by: str) -> None:
    connection.execute(shop_choices.insert().values(name=name, value=value, chosen_by=person(chosen_by)))


def person(name: str) -> str:
    if not 0 < len(name := one_line(name)) <= LONGEST_NAME:
        raise InputError(
            f"A decision is kept with who made it. Give a name of 1 to {LONGEST_NAME} characters."
        )
    return name
