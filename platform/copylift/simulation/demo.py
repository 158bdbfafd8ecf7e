"""The demo: the whole loop, on a simulated shop, in a workspace of its own."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.copy import read_copy
from copylift.catalog.importing import load_catalog, read_catalog
from copylift.catalog.products import Product, read_products
from copylift.errors import InputError, NotReadyError
from copylift.loop.control import abandon
from copylift.loop.deciding import set_automatic_shipping
from copylift.loop.history import read_rounds
from copylift.loop.round import read_texts
from copylift.nets.pretrained import fetch
from copylift.progress import Progress, silent
from copylift.settings import SMALL_ENCODER, Recipe, Settings
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.demo_record import MARKER, DemoResult, demo_settings, read_demo
from copylift.simulation.shop import Shop
from copylift.simulation.traffic import WEEK, Traffic
from copylift.store.database import SCHEMA
from copylift.store.migration import upgrade
from copylift.store.models import models_folder
from copylift.store.schema.loop import demo
from copylift.store.workspace import Workspace, create_home, open_workspace
from copylift.writing.base_model import base_model
from copylift.writing.briefing import make_brief
from copylift.writing.first_lessons import NO_FACTS

VISITS_PER_PRODUCT = 150
"""A day. It gives the built-in catalog about 315,000 visits a week."""
FEWEST_VISITS, MOST_VISITS = 2000, 45_000
MOST_ROUND_VISITS = 2_000_000


@dataclass(frozen=True)
class DemoOptions:
    catalog: Path | None = None
    seed: int = 0
    recipe: Recipe = "default"
    no_effect: bool = False
    rounds: int = 2
    products: int = 300


def run_demo(settings: Settings, options: DemoOptions, progress: Progress = silent) -> DemoResult:
    """A killed demo goes on where it stopped if given the same options; any other run starts afresh."""
    catalog = _sampled(options.catalog, options) if options.catalog else generate_catalog(options.products)
    if "encoder_model" not in settings.model_fields_set:  # a sixth of the default's work
        settings = settings.model_copy(update={"encoder_model": SMALL_ENCODER})
    progress("Finding the models", 0, None)
    fetch(base_model(settings))
    fetch(settings.encoder_model)
    briefs = (make_brief(product.facts()) for product in _products(catalog))
    if options.catalog and not any(brief and brief.facts for brief in briefs):
        raise InputError(f"{options.catalog}: {NO_FACTS}")

    visits = min(MOST_VISITS, max(FEWEST_VISITS, VISITS_PER_PRODUCT * catalog.height))
    own = sized_for(demo_settings(settings), catalog.height, visits).model_copy(
        update={"seed": options.seed, "recipe": options.recipe}
    )
    identity = asdict(options) | {
        "catalog": hashlib.sha256(catalog.write_json().encode()).hexdigest(),
        "settings": own.model_dump(mode="json", exclude={"home"}),
    }
    create_home(settings)
    with _claimed(own), open_workspace(own, progress) as workspace:
        truth = _resume_or_reset(workspace, identity, catalog)
        with workspace.engine.connect() as connection:
            shop = Shop(read_products(connection), options.seed, no_effect=options.no_effect)
        traffic = Traffic(workspace, shop, visits)
        while len(truth) < options.rounds:
            earlier_visits = sum(known["traffic"] for known in truth)
            _play_round(traffic, len(truth) + 1, earlier_visits)
            truth.append(_truth_of(traffic, len(truth) + 1, earlier_visits))
            with workspace.engine.begin() as connection:
                connection.execute(demo.update().values(truth=truth))
        return read_demo(workspace)


def sized_for(settings: Settings, products: int, visits_a_day: int) -> Settings:
    """A week of exploration in two periods, then a week's test."""
    texts = products * (settings.candidates + 1)
    return settings.model_copy(
        update={
            "writer_examples": min(settings.writer_examples, 520),
            "explore_share": 1.0,
            "explore_period_days": WEEK // 2,
            "explore_views_per_text": max(1, WEEK * visits_a_day // texts),
            "test_visitors": 3 * visits_a_day,
            "test_window_days": 1,
            "test_method": "fixed",
            "holdout_share": 0,
        }
    )


def _sampled(path: Path, options: DemoOptions) -> pl.DataFrame:
    """The products whose ids hash lowest, so that a large file needs little memory."""
    order = pl.col("product_id").hash(options.seed)
    kept: list[pl.DataFrame] = []
    for batch in read_catalog(path):
        kept = [pl.concat([*kept, batch]).bottom_k(options.products, by=order)]
    if not kept or kept[0].is_empty():
        raise InputError(f"{path} holds no products.")
    return kept[0].sort("product_id")


def _products(catalog: pl.DataFrame) -> Iterator[Product]:
    for key, title, words, attributes in catalog[
        "product_id", "title", "description", "attributes"
    ].iter_rows():
        yield Product(key, title, words or "", json.loads(attributes))


@contextmanager
def _claimed(settings: Settings) -> Iterator[None]:
    """The demo empties its workspace, so it must be sure that the folder is its own."""
    create_home(settings)
    marker = settings.home / MARKER
    if not marker.exists() and any(settings.home.iterdir()):
        raise InputError(
            f"{settings.home} holds files that the demo did not make. Move it, or set COPYLIFT_HOME."
        )
    with marker.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NotReadyError("Another demo is running here. Wait for it, or set COPYLIFT_HOME.") from None
        yield


def _resume_or_reset(
    workspace: Workspace, identity: dict[str, Any], catalog: pl.DataFrame
) -> list[dict[str, Any]]:
    with workspace.engine.begin() as connection:
        earlier = connection.execute(sa.select(demo)).first()
        if earlier and earlier.options == identity and len(earlier.truth) < identity["rounds"]:
            return list(earlier.truth)
        connection.execute(sa.schema.DropSchema(SCHEMA, cascade=True))
    shutil.rmtree(models_folder(workspace), ignore_errors=True)
    upgrade(workspace.engine)
    load_catalog(workspace, catalog, "demo")
    with workspace.engine.begin() as connection:
        set_automatic_approval(connection, True, "demo")  # simulated shoppers need no reviewer
        set_automatic_shipping(connection, True, "demo")
        connection.execute(demo.insert().values(options=identity, truth=[]))
    return []


def _play_round(traffic: Traffic, number: int, earlier_visits: int) -> None:
    if any(past.round == number and past.outcome for past in read_rounds(traffic.workspace)):
        return
    while traffic.advance().outcome is None:
        if (traffic.days_traded() + WEEK) * traffic.visits_a_day - earlier_visits > MOST_ROUND_VISITS:
            abandon(traffic.workspace)
            return
        traffic.trade_week()


def _truth_of(traffic: Traffic, number: int, earlier_visits: int) -> dict[str, Any]:
    with traffic.workspace.engine.connect() as connection:
        control, challenger = (read_texts(connection, number, role) for role in ("control", "challenger"))
        live = read_copy(connection)
        if len(refused := read_texts(connection, number, "refused")):
            others = live.join(refused, on="product_id", how="anti")
            control, challenger = live, pl.concat([refused, others], how="diagonal")
        first = pl.DataFrame(
            [{"product_id": p.product_id, "text": p.description} for p in read_products(connection)]
        )
    true_rpm = traffic.shop.true_rpm
    return {
        "true_lift": true_rpm(challenger) / true_rpm(control) - 1 if control.height else None,
        "live_lift": true_rpm(live) / true_rpm(first) - 1,
        "traffic": traffic.days_traded() * traffic.visits_a_day - earlier_visits,
    }
