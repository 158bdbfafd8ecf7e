"""Testing, shipping and serving one field beside the others."""

import polars as pl
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from copylift.catalog.copy import copy_id_of, create_copy_set
from copylift.catalog.listing_exports import export_listing_copy
from copylift.errors import InputError, NotReadyError
from copylift.experiments import decisions, lifecycle
from copylift.experiments.plan import Plan
from copylift.experiments.proposing import propose_test
from copylift.experiments.winners import read_winners
from copylift.loop.reviewing import approved
from copylift.serving.storefront import Storefront
from copylift.serving.switch import set_original_only
from copylift.settings import Settings
from copylift.simulation.listings import run_title_test
from copylift.store import database
from copylift.store.workspace import open_workspace
from copylift.uplift.evidence import read_evidence
from tests.fields.conftest import OTHER, OWN, SHORT

NEW = "This shirt has long sleeves."


def test_each_field_is_tested_shipped_and_rolled_back_by_itself(shop):
    texts = {"description": NEW, "short_title": SHORT, "artwork": shop.image("red")}
    own = {"description": OWN, "short_title": None, "artwork": None}
    for field, text in texts.items():
        shop.add(field, text, approved=True)
        assert shop.start(field, field).plan.primary == (
            "rpm" if field == "description" else "sales_per_visitor"
        )
    for field, text in texts.items():
        assert shop.shown(field, shop.visitor(field, "new")) == (text, "new")
        assert shop.shown(field, shop.visitor(field, "live")) == (own[field], "live")
    assert shop.shown("short_title", product="navy") == (None, None)

    shop.add("short_title", OTHER, approved=True)
    with pytest.raises(InputError, match="already testing the short_title"):
        shop.start("rival", "short_title")
    for field in texts:
        shop.do(lifecycle.ship, field, "new")
    shop.do(lifecycle.start, "rival")
    shop.do(lifecycle.ship, "rival", "new")
    assert shop.shown("short_title") == (OTHER, None)
    assert shop.do(read_winners, "short_title").is_empty()  # no verdict chose it
    shop.do(set_original_only, True)
    assert {field: shop.shown(field)[0] for field in texts} == own
    shop.do(set_original_only, False)
    shop.do(lifecycle.rollback, "rival")
    assert {field: shop.shown(field)[0] for field in texts} == texts
    shop.do(lifecycle.rollback, "short_title")
    assert {field: shop.shown(field)[0] for field in texts} == texts | {"short_title": None}
    shop.decide("reject", copy_id_of("red", texts["artwork"], "artwork"))
    assert {field: shop.shown(field)[0] for field in texts} == own | {"description": NEW}
    with pytest.raises(NotReadyError, match="left to test"):
        shop.do(propose_test, "again", "short_title")


def test_a_plan_takes_its_field_from_its_copy_sets(shop):
    shop.add("short_title", SHORT, OTHER, approved=True)
    shop.add("description", NEW, approved=True)
    assert shop.do(propose_test, "t", "short_title", variants=2).plan.arm_names == ["live", "new 1", "new 2"]
    shop.do(propose_test, "d", "description")

    def create(*copy_sets, **fields):
        arms = ["live", *({"name": name, "copy_set": name} for name in copy_sets)]
        return shop.do(lifecycle.create, Plan(key="k", arms=arms, **fields)).plan

    with pytest.raises(InputError, match="one field"):
        create("t 1", "d")
    with pytest.raises(InputError, match="which pages are viewed"):
        create("t 1", primary="revenue_per_view")
    plan = create("t 1", "t 2")
    assert (plan.field, plan.primary, "views_per_impression" in plan.secondary) == (
        "short_title",
        "sales_per_visitor",
        True,
    )


def test_a_drawn_image_takes_no_photographs_place(shop):
    drawn = shop.image("blue", True)
    shop.add("artwork", drawn, origin="model", approved=True)
    shop.start("t", "artwork")
    for arm, image in (("new", drawn), ("live", None)):
        assert shop.shown("artwork", shop.visitor("t", arm)) == (None, None)
        assert shop.shown("artwork", shop.visitor("t", arm), drawn=True) == (image, arm)
    shop.do(lifecycle.ship, "t", "new")
    assert (shop.shown("artwork")[0], shop.shown("artwork", drawn=True)[0]) == (None, drawn)


def test_drawn_images_and_photographs_are_tested_apart(shop):
    photograph = shop.add("artwork", shop.image("red"), approved=True)
    drawings = shop.add("artwork", *[shop.image("blue", True)] * 2, product=["red", "navy"], approved=True)
    for name, members, refusal in (
        ("mixed", pl.concat([photograph, drawings[1:]]), "both"),
        ("over", drawings, "displace"),
    ):
        shop.do(create_copy_set, name, members)
        shop.do(lifecycle.create, Plan(key=name, arms=["live", {"name": "new", "copy_set": name}]))
        with pytest.raises(InputError, match=refusal):
            shop.do(lifecycle.start, name)
        shop.start(f"after {name}", "artwork")
        shop.do(lifecycle.ship, f"after {name}", "new")
    assert shop.live("artwork") == {"red": photograph["text"][0], "navy": drawings["text"][1]}


def test_the_holdout_keeps_the_shops_title_until_it_is_exported(shop, tmp_path):
    shop.do(lifecycle.create, Plan(key="h", arms=["held", "shipped"], holdout=True, coverage=0.2))
    shop.do(lifecycle.start, "h")
    held = shop.visitor("h", "held")
    shop.ship("t", "short_title", SHORT)
    shop.ship("d", "description", NEW)
    export_listing_copy(shop.workspace, tmp_path / "feed.tsv", "short_title", format_name="merchant")
    assert shop.shown("short_title", held) == (None, "held")
    assert shop.shown("short_title", shop.visitor("h", "shipped")) == (SHORT, "shipped")
    export_listing_copy(shop.workspace, tmp_path / "titles.csv", "short_title")
    assert (shop.shown("short_title", held)[0], shop.shown("description", held)[0]) == (SHORT, OWN)


@pytest.mark.parametrize("no_effect", [False, True])
def test_a_simulated_test_runs_from_impressions_to_a_verdict(workspace, no_effect):
    trial = run_title_test(workspace, "titles", 2000 if no_effect else 20_000, no_effect=no_effect)
    result = trial.readout.results[0]
    assert (result.metric, trial.readout.health) == ("sales_per_visitor", [])
    assert result.lift_interval[0] < trial.true_lift < result.lift_interval[1]
    assert (trial.readout.verdict, trial.true_lift == 0) == ("keep" if no_effect else "ship", no_effect)
    if not no_effect:
        decisions.ship(workspace, "titles")
        with workspace.engine.connect() as connection:
            winners = read_winners(connection, "short_title")
        assert winners.height > 30
        assert not set(winners["text"]) & set(read_evidence(workspace)["text"])


def test_a_running_test_and_an_open_round_outlive_the_upgrade(server, tmp_path):
    own, new = copy_id_of("p", OWN), copy_id_of("p", NEW)
    plan = '{"key": "t", "arms": [{"name": "live"}, {"name": "new", "copy_set": "s"}], "primary": "rpm"}'
    with server.database(template="template0") as url:
        engine = database.connect(database.parse_url(url))
        with engine.begin() as connection:
            connection.execute(sa.schema.CreateSchema(database.SCHEMA))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "copylift_migrations:")
            command.upgrade(config, "0011")
            connection.exec_driver_sql(f"""
                INSERT INTO products (product_id, title, description, attributes)
                    VALUES ('p', 'Shirt', '{OWN}', '{{}}');
                INSERT INTO copy_versions (copy_id, product_id, text, origin, available, decision) VALUES
                    ('{own}', 'p', '{OWN}', 'shop', NULL, NULL),
                    ('{new}', 'p', '{NEW}', 'model', true, 'approved');
                INSERT INTO live_copy VALUES ('p', '{own}');
                INSERT INTO copy_sets VALUES ('s');
                INSERT INTO copy_set_members VALUES ('s', 'p', '{new}');
                INSERT INTO experiments (key, plan, status, started_at)
                    VALUES ('t', '{plan}', 'running', now());
                INSERT INTO experiment_phases VALUES (1, now(), '{{0.5, 0.5}}', 1);
                INSERT INTO experiment_products VALUES (1, 'p', NULL, true);
                INSERT INTO rounds VALUES (1);
                INSERT INTO round_texts VALUES (1, 'draft', 'p', '{own}'), (1, 'draft', 'p', '{new}')
            """)
        engine.dispose()
        with open_workspace(Settings(home=tmp_path, database_url=url)) as workspace:
            answers = (Storefront(workspace).answer(f"v{number}", ["p"])[0] for number in range(6))
            assert {(one.arm, one.version.text) for one in answers} == {("live", OWN), ("new", NEW)}
            with workspace.engine.begin() as connection:
                assert set(approved(connection, 1, "draft")["text"]) == {OWN, NEW}
                lifecycle.ship(connection, "t", "new")
            assert Storefront(workspace).answer("v", ["p"])[0].version.text == NEW
