"""A round, and the record that its steps keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal, get_args

import polars as pl
import sqlalchemy as sa

from copylift.store.bulk import insert_new, read_frame
from copylift.store.models import Kind, Model, find_model
from copylift.store.schema.catalog import copy_versions
from copylift.store.schema.loop import round_steps, round_texts, rounds
from copylift.store.workspace import Workspace

Step = Literal[
    "write",
    "check",
    "review",
    "explore",
    "gather",
    "learn",
    "select",
    "tune",
    "challenge",
    "confirm",
    "test",
    "decide",
]
Role = Literal["draft", "selected", "refused", "proposed", "control", "challenger"]
Outcome = Literal["shipped", "kept", "rolled back", "nothing to test", "abandoned"]
Records = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Wait:
    reason: str
    until: date | None = None


@dataclass(frozen=True)
class Round:
    workspace: Workspace
    number: int
    now: datetime

    @property
    def key(self) -> str:
        """Names the round's exploration, challenger copy set and experiment."""
        return round_key(self.number)

    @property
    def seed(self) -> int:
        return self.workspace.settings.seed * 1_000_003 + self.number

    def records(self) -> Records:
        with self.workspace.engine.connect() as connection:
            return read_records(connection, self.number)

    def finish(self, connection: sa.Connection, step: Step, **record: Any) -> None:
        """Call it in the transaction that stores the step's work: both happen, or neither."""
        connection.execute(round_steps.insert().values(round=self.number, step=step, record=record))
        self._set(connection, waiting_for=None, waiting_until=None)

    def wait(self, wait: Wait) -> None:
        with self.workspace.engine.begin() as connection:
            self._set(connection, waiting_for=wait.reason, waiting_until=wait.until)

    def end(self, connection: sa.Connection, outcome: Outcome) -> None:
        self._set(connection, outcome=outcome, ended_at=self.now)

    def _set(self, connection: sa.Connection, **values: Any) -> None:
        connection.execute(rounds.update().filter_by(round=self.number).values(values))

    def model_of(self, step: Step, kind: Kind) -> Model:
        with self.workspace.engine.connect() as connection:
            model = find_model(connection, kind, model_id=self.records()[step][f"{kind}_model"])
        assert model is not None
        return model

    def trained_for(self, step: Step, kind: Kind) -> Model | None:
        """A model that the step trained before it was killed."""
        with self.workspace.engine.connect() as connection:
            return find_model(connection, kind, made_for=self.name_of(step))

    def name_of(self, step: Step) -> str:
        return f"{self.key} {step}"

    def add_texts(self, connection: sa.Connection, role: Role, texts: pl.DataFrame) -> None:
        rows = texts.select("product_id", "copy_id", round=pl.lit(self.number), role=pl.lit(role))
        insert_new(connection, round_texts, rows)


def round_key(number: int) -> str:
    return f"round-{number}"


def open_round(connection: sa.Connection) -> int | None:
    number: int | None = connection.scalar(sa.select(rounds.c.round).filter_by(outcome=None))
    return number


def next_step(connection: sa.Connection, number: int) -> Step | None:
    taken = set(connection.scalars(sa.select(round_steps.c.step).filter_by(round=number)))
    return next((step for step in get_args(Step) if step not in taken), None)


def read_records(connection: sa.Connection, number: int) -> Records:
    query = sa.select(*round_steps.c["step", "record"]).filter_by(round=number)
    return {row.step: row.record for row in connection.execute(query)}


def read_texts(connection: sa.Connection, number: int, role: Role) -> pl.DataFrame:
    """`product_id, copy_id, text, available`."""
    query = (
        sa.select(*copy_versions.c["product_id", "copy_id", "text", "available"])
        .join_from(round_texts, copy_versions, round_texts.c.copy_id == copy_versions.c.copy_id)
        .where(round_texts.c.round == number, round_texts.c.role == role)
    )
    return read_frame(connection, query.order_by(copy_versions.c.product_id, copy_versions.c.copy_id))


def last_product(connection: sa.Connection, number: int, role: Role) -> str | None:
    """Where a step that walks the catalog had got to."""
    query = sa.select(sa.func.max(round_texts.c.product_id)).filter_by(round=number, role=role)
    last: str | None = connection.scalar(query)
    return last
