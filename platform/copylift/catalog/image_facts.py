"""Text read from products' images. It is offered as facts, on which nothing relies until confirmed."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.catalog.checking import hold_facts_and_rules
from copylift.catalog.choices import person
from copylift.catalog.products import among
from copylift.catalog.queue import LARGEST_ID, MOST_ON_A_PAGE
from copylift.catalog.rechecking import Recheck, recheck_all
from copylift.catalog.text import one_line
from copylift.errors import InputError
from copylift.store.database import take_turn
from copylift.store.schema.catalog import image_facts, products

FactState = Literal["waiting", "confirmed", "rejected"]
LONGEST_FACT = 300


@dataclass(frozen=True)
class ImageFact:
    fact_id: int
    product_id: str
    title: str
    text: str
    source: str
    """The link or path of the image, as the catalog gives it."""
    confidence: float
    """Tesseract's, from 0 to 1."""
    state: FactState
    decided_by: str | None


def read_facts(
    connection: sa.Connection,
    state: FactState | None = "waiting",
    product_ids: Collection[str] | None = None,
    after: int = 0,
    limit: int = 50,
) -> list[ImageFact]:
    """In the order in which they were read. `after` is the last `fact_id` of the page before."""
    if not 0 < limit <= MOST_ON_A_PAGE or not 0 <= after <= LARGEST_ID:
        raise InputError(f"A page holds 1 to {MOST_ON_A_PAGE:,} facts, and follows a fact's number.")
    own = image_facts.c
    query = (
        sa.select(*own["fact_id", "product_id"], products.c.title)
        .add_columns(*own["text", "source", "confidence", "state", "decided_by"])
        .join_from(image_facts, products, products.c.product_id == own.product_id)
        .where(own.fact_id > after, sa.true() if state is None else own.state == state)
    )
    if product_ids is not None:
        query = query.where(among(own.product_id, product_ids))
    return [ImageFact(*row) for row in connection.execute(query.order_by(own.fact_id).limit(limit))]


def decide_facts(
    connection: sa.Connection,
    fact_ids: Collection[int],
    state: Literal["confirmed", "rejected"],
    reviewer: str,
    text: str | None = None,
) -> Recheck:
    """`text` corrects one fact's reading. The products' copy is checked again at once. The caller commits."""
    if text is not None and (len(fact_ids) != 1 or not 0 < len(text := one_line(text)) <= LONGEST_FACT):
        raise InputError(f"A correction is for one fact, and has 1 to {LONGEST_FACT} characters.")
    take_turn(connection, "review")
    hold_facts_and_rules(connection)
    own = image_facts.c
    chosen = own.fact_id.in_([number for number in fact_ids if 0 < number <= LARGEST_ID])
    found = dict(connection.execute(sa.select(own.fact_id, own.product_id).where(chosen)).all())
    if unknown := set(fact_ids) - found.keys():
        raise InputError(f"There is no fact {min(unknown)}. `copylift facts list` gives their numbers.")
    decision = {"state": state, "decided_by": person(reviewer), "decided_at": sa.func.now()}
    if text is None:
        connection.execute(image_facts.update().where(chosen).values(decision))
    else:
        # The misreading stays, rejected, so that reading the image again does not offer it anew.
        connection.execute(image_facts.update().where(chosen).values(decision | {"state": "rejected"}))
        read = connection.execute(sa.select(*own["product_id", "source", "confidence"]).where(chosen)).one()
        corrected = insert(image_facts).values(**read._asdict(), text=text, **decision)
        connection.execute(corrected.on_conflict_do_update(constraint="image_facts_key", set_=decision))
    return recheck_all(connection, product_ids=set(found.values()))
