"""Finding a product, and how each of its versions has done."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

import polars as pl
import sqlalchemy as sa

from copylift.artwork.uploads import add_images
from copylift.catalog.adding import add_copy
from copylift.catalog.checking import find_for_field
from copylift.catalog.copy import IS_OWN, MAY_SHOW
from copylift.catalog.fields import FieldName
from copylift.catalog.ledger import IS_DRAWN
from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product, among, read_products
from copylift.catalog.queue import STATE
from copylift.catalog.review import LONGEST_EDIT
from copylift.catalog.text import one_line, tidy
from copylift.checks.findings import Finding
from copylift.desk import work
from copylift.desk.session import Desk
from copylift.errors import InputError
from copylift.events import activity
from copylift.jobs.queue import Job
from copylift.store.models import Model
from copylift.store.schema.catalog import copy_versions, live_copy, product_aliases, products
from copylift.store.schema.events import seen_products, view_totals
from copylift.store.schema.loop import exploration_periods
from copylift.store.schema.uplift import text_scores
from copylift.store.workspace import Workspace

PAGE = 20
MOST_VERSIONS = 30
SCORES = ("score_a", "score_b", "uplift", "over_live", "over_live_low", "over_live_high")


@dataclass(frozen=True)
class Listed:
    product_id: str
    title: str
    description: str
    versions: int


@dataclass(frozen=True)
class Version:
    copy_id: str
    field: FieldName
    text: str
    origin: str
    drawn: bool
    state: str
    live: bool
    problem: str | None
    scores: dict[str, float | None] | None
    """`SCORES`, where the model learnt from this text."""


def own_copy(field: FieldName) -> sa.ColumnElement[str]:
    """What the shop itself shows. For artwork it is a link."""
    own = products.c
    image: sa.ColumnElement[str] = own.images[0].astext
    return {"description": own.description, "short_title": own.title}.get(field, image)


def search(desk: Desk, words: str, after: str | None) -> list[Listed]:
    """By words of the title or id, or by a whole SKU. One more than a page, if there are more."""
    own, words = products.c, one_line(words)
    named = (
        own.title.icontains(word, autoescape=True) | own.product_id.icontains(word, autoescape=True)
        for word in words.split()
    )
    by_alias = sa.select(product_aliases.c.product_id).filter_by(alias=words).scalar_subquery()
    versions = sa.select(sa.func.count()).where(copy_versions.c.product_id == own.product_id)
    query = (
        sa.select(own.product_id, own.title, sa.func.left(own.description, 200), versions.scalar_subquery())
        .where(sa.and_(sa.true(), *named) | (own.product_id == by_alias))
        .where(sa.true() if after is None else own.product_id > after)
    )
    with desk.workspace.engine.connect() as connection:
        return [Listed(*row) for row in connection.execute(query.order_by(own.product_id).limit(PAGE + 1))]


def read_product(desk: Desk, product_id: str) -> Product:
    with desk.workspace.engine.connect() as connection:
        for product in read_products(connection, [product_id] if "\0" not in product_id else []):
            return product
    raise InputError(f"There is no product “{one_line(product_id)[:100]}” in the catalog.")


def read_versions(desk: Desk, product_id: str, model: Model | None) -> list[Version]:
    """The live ones first, then those that may be shown, and then the newest."""
    own = copy_versions.c
    live = sa.exists().where(live_copy.c.product_id == own.product_id, live_copy.c.copy_id == own.copy_id)
    scored = (text_scores.c.model_id == (model.model_id if model else 0)) & (
        text_scores.c.copy_id == own.copy_id
    )
    state = sa.case((IS_OWN, "own"), else_=STATE)
    figures = dict(text_scores.c.items()) | {"uplift": text_scores.c.score_a - text_scores.c.score_b}
    scores = sa.func.jsonb_build_object(*chain.from_iterable((name, figures[name]) for name in SCORES))
    query = (
        sa.select(own.copy_id, own.field, own.text, own.origin, IS_DRAWN, state, live, own.problem)
        .add_columns(sa.case((text_scores.c.copy_id.is_not(None), scores)))
        .outerjoin_from(copy_versions, text_scores, scored)
        .where(own.product_id == product_id)
        .order_by(live.desc(), MAY_SHOW.desc(), own.created_at.desc(), own.copy_id)
    )
    with desk.workspace.engine.connect() as connection:
        versions = [Version(*row) for row in connection.execute(query.limit(MOST_VERSIONS))]
    # The stored comparisons are with the text that was live at training.
    if not any(one.live and one.scores and one.scores["over_live"] == 0 for one in versions):
        for stored in filter(None, (one.scores for one in versions)):
            stored.update(over_live=None, over_live_low=None, over_live_high=None)
    return versions


def read_traffic(workspace: Workspace, product_id: str) -> dict[str | None, tuple[int, int]]:
    """Views and units sold, by copy version, as of the last refresh. None stands for views that name none."""
    totals, sold = view_totals.c, activity.order_lines().c
    with workspace.engine.connect() as connection:
        others = connection.scalars(sa.select(seen_products.c.seen_id).filter_by(product_id=product_id))
        names = {product_id, *others}
        first, last = connection.execute(
            sa.select(sa.func.min(totals.period), sa.func.max(totals.period))
        ).one()
        weeks = [first + timedelta(days) for days in range(0, (last - first).days + 1, 7)] if first else []
        periods = [0, *connection.scalars(sa.select(exploration_periods.c.period))]
        # The totals' key begins with the week and the period, so naming them all keeps this on its index.
        shown = sa.select(totals.copy_id, sa.func.sum(totals.views)).where(
            totals.period.in_(weeks), totals.exploration_period.in_(periods), among(totals.product_id, names)
        )
        views = dict(connection.execute(shown.group_by(totals.copy_id)).all())
        credited = sa.select(sold.copy_id, sa.func.sum(sold.quantity)).where(
            sold.product_id == product_id, sold.viewed_at.is_not(None)
        )
        sales = dict(connection.execute(credited.group_by(sold.copy_id)).all())
    return {copy_id: (int(count), int(sales.get(copy_id, 0))) for copy_id, count in views.items()}


def check_text(desk: Desk, product: Product, text: str) -> list[Finding]:
    with desk.workspace.engine.connect() as connection:
        return find_for_field([text], product.facts(), read_policy(connection), "description")[0]


def ask_scores(
    desk: Desk, model: Model, product_id: str, versions: list[Version], texts: list[str], *, begin: bool
) -> Job | None:
    """The job gives `SCORES` and `phrases` for each text."""
    against = [version.copy_id for version in versions if version.live]
    return work.ask(
        desk,
        "score_texts",
        [model.folder, against],
        begin=begin,
        again=True,
        product_id=product_id,
        texts=texts,
    )


def add_image(desk: Desk, product_id: str, content: bytes) -> str | None:
    """Returns why it is held back, if it is."""
    with desk.acting("editor", "added an image to", f"product {product_id}"):
        added = add_images(desk.signed, [(product_id, content)])
        if added.known:
            raise InputError("This product has that image already.")
        return added.versions[0].problem


def add_candidate(desk: Desk, product_id: str, field: FieldName, text: str) -> str | None:
    """It is checked, and waits for review like any other. Returns why it is held back, if it is."""
    with desk.acting("editor", "added a candidate to", f"product {product_id}", field=field) as connection:
        if not 0 < len(tidy(text)) <= LONGEST_EDIT:
            raise InputError(f"Type a text of 1 to {LONGEST_EDIT:,} characters first.")
        texts = pl.DataFrame({"product_id": [product_id], "text": [text]})
        added = add_copy(connection, texts, "import", field).row(0, named=True)
        if not added["added"]:
            raise InputError("This product has that text already.")
        problem: str | None = added["problem"]
        return problem
