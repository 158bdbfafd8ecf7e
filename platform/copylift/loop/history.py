"""What the rounds have done, and what a workspace holds."""

from dataclasses import dataclass

import sqlalchemy as sa

from copylift.events import inbox
from copylift.events.activity import totals
from copylift.experiments import registry
from copylift.loop.round import Outcome, Step, next_step, open_round, read_records, round_key
from copylift.store.models import find_model
from copylift.store.schema.catalog import copy_versions, products
from copylift.store.schema.loop import round_texts, rounds
from copylift.store.schema.uplift import counts
from copylift.store.workspace import Workspace

EXAMPLES = 3
OVERRULED: dict[str, Outcome] = {"shipped": "shipped", "rolled_back": "rolled back"}


@dataclass(frozen=True)
class Change:
    title: str
    before: str
    after: str


@dataclass(frozen=True)
class Estimate:
    lift: float
    interval: tuple[float, float]
    effective_visitors: float


@dataclass(frozen=True)
class RoundSummary:
    round: int
    outcome: Outcome | None
    next_step: Step | None
    shipped: bool
    available_rate: float | None
    undrafted: int | None
    """Products with no draft that is fit to show."""
    explored_views: int | None
    estimate: Estimate | None
    """Of the selection, by visitors whom the model never saw."""
    failed_checks: list[str]
    """Why the selection was refused."""
    lift: float | None
    interval: tuple[float, float] | None
    visitors: int | None
    """Those whom the test counted."""
    verdict: str | None
    examples: list[Change]


@dataclass(frozen=True)
class Status:
    products: int
    views: int
    orders: int
    copy_versions: int
    counted_texts: int
    writer_model: int | None
    uplift_model: int | None
    round: int | None
    next_step: Step | None


def read_rounds(workspace: Workspace) -> list[RoundSummary]:
    with workspace.engine.connect() as connection:
        listed = connection.execute(sa.select(*rounds.c["round", "outcome"]).order_by(rounds.c.round)).all()
        return [_summary(connection, number, outcome) for number, outcome in listed]


def _summary(connection: sa.Connection, number: int, outcome: Outcome | None) -> RoundSummary:
    records = read_records(connection, number)
    decision = records.get("decide", {})
    selection = records.get("select", {})
    value = selection.get("value")
    if outcome and "test" in records:  # a person can overrule the round, with `copylift experiment`
        outcome = OVERRULED.get(registry.get(connection, round_key(number)).status, outcome)
    return RoundSummary(
        round=number,
        outcome=outcome,
        next_step=None if outcome else next_step(connection, number),
        shipped=outcome == "shipped",
        available_rate=records.get("check", {}).get("available_rate"),
        undrafted=records.get("check", {}).get("undrafted"),
        explored_views=records.get("gather", {}).get("views"),
        estimate=Estimate(value["lift"], tuple(value["interval"]), value["effective_visitors"])
        if value
        else None,
        failed_checks=[check["finding"] for check in selection.get("checks", []) if not check["passed"]],
        lift=decision.get("lift"),
        interval=(ends[0], ends[1]) if (ends := decision.get("interval")) else None,
        visitors=decision.get("visitors"),
        verdict=decision.get("sentence"),
        examples=_examples(connection, number),
    )


def _examples(connection: sa.Connection, number: int) -> list[Change]:
    before, after = (
        sa.select(*copy_versions.c["product_id", "text"])
        .join_from(round_texts, copy_versions, round_texts.c.copy_id == copy_versions.c.copy_id)
        .where(round_texts.c.round == number, round_texts.c.role == role)
        .subquery()
        for role in ("control", "challenger")
    )
    query = (
        sa.select(products.c.title, before.c.text, after.c.text)
        .join_from(products, before, before.c.product_id == products.c.product_id)
        .join(after, after.c.product_id == products.c.product_id)
        .where(before.c.text != after.c.text)
    )
    return [Change(*row) for row in connection.execute(query.order_by(products.c.product_id).limit(EXAMPLES))]


def read_status(workspace: Workspace) -> Status:
    inbox.admit(workspace)
    with workspace.engine.connect() as connection:

        def count(column: sa.ColumnElement[str]) -> int:
            return connection.execute(sa.select(sa.func.count(column))).scalar_one()

        events = totals(connection)
        writer, uplift = find_model(connection, "writer"), find_model(connection, "uplift")
        number = open_round(connection)
        return Status(
            products=count(products.c.product_id),
            views=events.views,
            orders=events.orders,
            copy_versions=count(copy_versions.c.copy_id),
            counted_texts=count(counts.c.copy_id.distinct()),
            writer_model=writer.model_id if writer else None,
            uplift_model=uplift.model_id if uplift else None,
            round=number,
            next_step=next_step(connection, number) if number else None,
        )
