"""Every way by which a text could reach a shopper."""

import polars as pl
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from copylift.catalog.copy import MAY_SHOW, read_copy
from copylift.catalog.exporting import export_copy
from copylift.catalog.queue import Selection
from copylift.catalog.review import decide_all
from copylift.catalog.undo import undo_catalog_import
from copylift.errors import InputError, NotReadyError
from copylift.experiments import lifecycle
from copylift.experiments.plan import Arm, Plan
from copylift.serving.storefront import Storefront
from copylift.store import database
from copylift.store.migration import upgrade
from copylift.store.schema.catalog import copy_versions
from tests.review.conftest import FIRST, OWN, SECOND


def shown(desk):
    visitors = pl.DataFrame({"visitor_id": [f"v{number}" for number in range(40)], "product_id": "p0"})
    return set(Storefront(desk.workspace).choose(visitors)["text"])


def plan(desk, key):
    desk.do(
        lifecycle.create,
        Plan(key=key, seed="s", arms=[Arm(name="a"), Arm(name="b", copy_set=key)], visitors=1000),
    )


def ship(desk, key, text):
    (copy_id,) = desk.offer(text, copy_set=key)
    desk.decide(copy_id, "approve")
    plan(desk, key)
    desk.do(lifecycle.start, key)
    desk.do(lifecycle.ship, key, "b")
    return copy_id


def test_no_test_or_export_takes_a_text_before_approval_or_after_rejection(desk):
    first, _ = desk.offer(FIRST, products=["p0", "p1"], copy_set="agency")
    plan(desk, "agency")
    with pytest.raises(InputError, match="wait for review: 2"):
        desk.do(lifecycle.start, "agency")
    with pytest.raises(NotReadyError, match="not approved yet"):
        export_copy(desk.workspace, desk.folder / "out.csv", copy_set="agency")

    desk.do(decide_all, Selection(copy_set="agency"), "approve", "ana")
    desk.do(lifecycle.start, "agency")
    assert shown(desk) == {OWN, FIRST}
    desk.decide(first, "edit", text=SECOND)  # an edit in mid-test must not change what the arm tests
    assert shown(desk) == {OWN}
    assert export_copy(desk.workspace, desk.folder / "out.csv", copy_set="agency", dry_run=True).products == 1
    desk.do(lifecycle.ship, "agency", "b")
    assert desk.do(read_copy)["text"].to_list() == [OWN, FIRST, OWN]


def test_a_rejected_text_comes_back_by_no_rollback_or_holdout(desk):
    first = ship(desk, "one", FIRST)
    desk.do(lifecycle.create, Plan(key="held", arms=["held", "all"], holdout=True, coverage=0.5))
    desk.do(lifecycle.start, "held")
    ship(desk, "two", SECOND)
    assert shown(desk) == {FIRST, SECOND}

    desk.decide(first, "reject")
    assert FIRST not in shown(desk)
    desk.do(lifecycle.rollback, "two")
    assert shown(desk) == {OWN}


def test_rejecting_a_live_text_brings_the_shops_own_back_and_the_export_follows(desk):
    ship(desk, "one", FIRST)
    export_copy(desk.workspace, desk.folder / "out.csv")
    assert desk.do(decide_all, Selection("approved"), "reject", "ana") == 1
    assert shown(desk) == {OWN}
    export_copy(desk.workspace, desk.folder / "out.csv")
    assert pl.read_csv(desk.folder / "out.csv")["description"].to_list() == [OWN]


def test_a_text_that_the_shop_pastes_in_is_approved_until_that_import_is_undone(desk):
    desk.offer(FIRST, generated=True)
    pasted = desk.stock(1, FIRST)
    assert (desk.states()[FIRST], shown(desk)) == ("approved", {FIRST})
    desk.do(undo_catalog_import, pasted.import_id)
    assert (desk.states()[FIRST], shown(desk)) == ("waiting", {OWN})

    desk.offer(SECOND)
    desk.stock(1, SECOND)
    assert desk.do(read_copy).row(0)[2:] == (SECOND, "shop")


def test_an_upgrade_approves_only_what_shoppers_already_get(server):
    with server.database(template="template0") as url:
        engine = database.connect(database.parse_url(url))
        with engine.begin() as connection:
            connection.execute(sa.schema.CreateSchema(database.SCHEMA))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "copylift_migrations:")
            command.upgrade(config, "0005")
            connection.exec_driver_sql(
                "INSERT INTO copy_versions (copy_id, product_id, text, origin, available) VALUES "
                "('live', 'p', 'a', 'model', true), ('draft', 'p', 'b', 'model', true), "
                "('untrue', 'q', 'c', 'model', false); INSERT INTO live_copy VALUES ('p', 'live'), ('q', "
                "'untrue')"
            )
        upgrade(engine)
        with engine.connect() as connection:
            assert connection.scalars(sa.select(copy_versions.c.copy_id).where(MAY_SHOW)).all() == ["live"]
        engine.dispose()
