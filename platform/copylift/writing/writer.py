"""A workspace's writer: drafts for its products, checked and stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from random import Random

import polars as pl
import sqlalchemy as sa

from copylift.batches.parcel import Parcel
from copylift.catalog.checking import check_frame, hold_facts_and_rules
from copylift.catalog.copy import add_versions, record_checks
from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product, read_products
from copylift.checks.policy import Policy
from copylift.errors import NotReadyError
from copylift.nets.t5_decoding import DECODER_FOLDER, Decoder, Decoders
from copylift.store.models import Model, find_model
from copylift.store.workspace import Workspace
from copylift.writing.briefing import ENGLISH
from copylift.writing.drafting import Order, draft_batch
from copylift.writing.pages import PART

COLUMNS = ("product_id", "text", "available", "problem", "problem_kind")
PASSED = pl.col("available") | (pl.col("problem_kind") == "near-copy")
"""Nothing is wrong with the text itself."""


class Writer:
    def __init__(self, workspace: Workspace, model: Model | None = None, seed: int | None = None) -> None:
        """Without a model, the newest that was promoted."""
        with workspace.engine.connect() as connection:
            model, policy = model or find_model(connection, "writer"), read_policy(connection)
        if model is None:
            raise NotReadyError("There is no writer yet. Run `copylift writer train`.")
        if not model.promoted:
            raise NotReadyError(
                f"Writer {model.model_id} is not in use. Run `copylift loop abandon` if a round needs it, "
                "then `copylift writer train`."
            )
        self.model, self._folder = model, model.path(workspace)
        self._spread = workspace.spread
        seed = workspace.settings.seed if seed is None else seed
        language, teacher = model.report.get("language", ENGLISH), model.report.get("teacher")
        self.order = Order(workspace.settings.candidates, seed, policy, language, taught=bool(teacher))
        self.first_draws: Counter[str] = Counter()
        """Of the texts drawn before any retry: `all`, those that `passed`, and those `available`."""
        self._checked_against: tuple[Policy, dict[str, Product]] = (policy, {})

    @cached_property
    def _decoders(self) -> Decoders:
        return Decoders(self._folder, Random(self.order.seed).getrandbits(31))

    @cached_property
    def _parcel(self) -> Parcel:
        return self._spread.send(self._folder, "tokenizer.json", f"{DECODER_FOLDER}/*")

    def draft(self, products: Sequence[Product], count: int) -> pl.DataFrame:
        """Up to `count` texts a product, as `COLUMNS`. An unfit one is there only for want of better."""
        self._checked_against = self.order.policy, {product.product_id: product for product in products}
        order = replace(self.order, count=count)
        if self._spread.takes(len(products), PART):
            drawn = pl.concat(
                self._spread.map(partial(_draw_part, self._parcel, order), products, PART, gpu=True)
            )
        else:
            drawn = draw(self._decoders, products, order)
        first = drawn.filter(~pl.col("retry"))
        self.first_draws.update(
            all=first.height, passed=first.filter(PASSED).height, available=first.filter("available").height
        )
        return drawn.filter("offered").select(COLUMNS)

    def store_drafts(self, connection: sa.Connection, drafts: pl.DataFrame) -> pl.DataFrame:
        """Store texts of the last `draft` with their checks, and add `copy_id`."""
        stored = add_versions(connection, self._up_to_date(connection, drafts), "model", self.model.model_id)
        record_checks(connection, stored)
        return stored

    def _up_to_date(self, connection: sa.Connection, drafts: pl.DataFrame) -> pl.DataFrame:
        """Check the texts again if a product or the shop's rules changed while they were being written."""
        hold_facts_and_rules(connection)
        old_policy, old_products = self._checked_against
        policy, ids = read_policy(connection), set(drafts["product_id"])
        products = read_products(connection, ids)
        self.order = replace(self.order, policy=policy)
        if policy == old_policy and sum(p == old_products.get(p.product_id) for p in products) == len(ids):
            return drafts
        return check_frame(drafts, products, policy)


def draw(decoders: Decoders, products: Sequence[Product], order: Order) -> pl.DataFrame:
    return pl.concat(decoders.map(partial(draft_batch, order=order), products))


def _draw_part(parcel: Parcel, order: Order, products: Sequence[Product]) -> pl.DataFrame:
    """With a decoder of its own, so that the texts do not depend on which worker takes it, or how often."""
    with parcel.unpacked() as folder:
        decoder = Decoder(folder, Random(f"{order.seed} {products[0].product_id}").getrandbits(31))
    return draft_batch(decoder, products, order)
