"""What people do on the pages, beginning from an empty workspace."""

import re
from dataclasses import replace

import polars as pl
import pytest
from PIL import Image

from copylift.artwork.uploads import add_images
from copylift.catalog.adding import add_copy
from copylift.catalog.copy import read_copy
from copylift.catalog.importing import load_catalog
from copylift.desk import overview, uploads
from copylift.desk.session import open_desk
from copylift.events.shop import Shop as ShopSettings
from copylift.events.shop import read_shop
from copylift.experiments import lifecycle, registry
from copylift.experiments.plan import Plan
from copylift.files.images import encode_image
from copylift.jobs.claims import announce_worker, holding_locks
from copylift.jobs.queue import read_jobs
from copylift.simulation.demo_record import MARKER, demo_settings
from copylift.simulation.listings import run_title_test
from copylift.store.schema.catalog import image_facts
from copylift.store.workspace import open_workspace
from tests.dashboards.conftest import PAGES, SIGN_IN, VIEWS, Tab, reading, work_off
from tests.experiments.conftest import Shop, day, traffic, views

HOSTILE = "<img src=x> **bold** [link](page) :red[hot] $x$"


def test_it_says_when_no_worker_runs(empty):
    tab = Tab()
    assert "No worker is running" in tab.warnings[0]
    with holding_locks(empty.engine) as connection:
        announce_worker(connection)
        assert tab.run().warnings == []


def test_the_demo_is_offered_marked_and_only_for_looking(empty):
    tab = Tab().click("Run the demo")
    assert [job.kind for job in reading(empty, read_jobs)] == ["demo"]
    assert "It waits, since no worker is running" in tab.text
    with open_workspace(demo_settings(empty.settings)) as demo:
        (demo.settings.home / MARKER).touch()
        load_catalog(
            demo,
            pl.DataFrame({"product_id": ["d"], "title": ["Demo mug"], "description": ["A mug."]}),
            "demo",
        )
        for page in PAGES:
            assert "This is the demo" in tab.open(page, shop="demo").app.info[0].value
            assert tab.errors == []
        assert "Demo mug" in tab.open("products").text
        assert tab.open("model").widget("Train on the latest sales").disabled


def test_a_test_of_short_titles_and_drawn_images_show(empty):
    trial = run_title_test(empty, visitors=2000)
    product_id = reading(empty, read_copy)["product_id"][0]
    stripes = Image.linear_gradient("L").convert("RGB")
    add_images(empty, [(product_id, encode_image(stripes, generated=True).content)], generated=True)
    with empty.engine.begin() as connection:
        connection.execute(
            image_facts.insert().values(
                product_id=product_id, text="Dishwasher safe", source="x", confidence=1
            )
        )
    tab = Tab().open("result")
    assert "short titles" in tab.text
    assert (
        f"Sales per visitor {trial.readout.corrected_lift or trial.readout.results[0].lift:+.1%}" in tab.text
    )
    assert "Simulated data" in tab.app.info[0].value
    for page, parameters in (("review", {}), ("products", {"product": product_id})):
        tab.open(page, **parameters)
        assert (tab.errors, len(tab.app.get("image"))) == ([], 1)
        assert "generated" in tab.text
    tab.open("review", view="Facts from images").click("Confirm")
    assert tab.widget("Confirm").disabled
    assert "on the image: Dishwasher safe" in tab.open("products", product=product_id).text


def test_an_upload_is_previewed_mapped_and_its_rejected_rows_are_shown(empty):
    tab = Tab().open("data")
    tab.app.file_uploader[0].upload("../ours.csv", b"Nr,Wie,Was\nm,Mug,A mug.\n,Lost,No id.\n")
    assert re.match("_ours.csv has no column .* Say below which is which", tab.run().errors[0])
    assert "Nr Wie Was m Mug A mug." in tab.text
    assert tab.widget("Import").disabled
    for label, column in (("Product id", "Nr"), ("Title", "Wie"), ("Description", "Was")):
        tab.fill("selectbox", label, column)
    tab.run().click("Try it without saving")
    work_off(empty)
    assert "nothing was saved" in tab.run().text
    assert not overview.read_first_steps(empty).products
    tab.click("Import")
    work_off(empty)
    assert "Added 1 Rejected rows 1" in Tab().open("data").text  # as after a reload
    assert "3 the row has no product id" in tab.run().text
    assert [path.name for path in empty.settings.home.glob("uploads/*/*")] == [uploads.REJECTED]

    tab.fill("selectbox", "What does the file hold?", "Views and orders")
    rows = "event_id,timestamp,visitor_id,type,product_id\n"
    rows += "1,2025-03-01T10:00Z,alice,view,m\n2,never,alice,view,m\n"
    tab.run().app.file_uploader[0].upload("events.csv", rows.encode())
    tab.run().click("Import")
    (job,) = work_off(empty)
    assert uploads.rejected_file(open_desk(empty), job) == b"row\n3\n"
    assert "1 Mar 2025, 10:00 view m" in tab.open("data", view="Events").text
    assert "alice" not in tab.text
    tab.open("data").click("Undo it")
    work_off(empty)
    assert "events.csv (undone)" in tab.run().text


def test_settings_are_saved(empty):
    tab = Tab().open("data", view="Shop")
    assert "is not a currency" in tab.fill("text_input", "Currency", "$").click("Save").errors[0]
    tab.fill("text_input", "Currency", "eur").fill("number_input", "Days from a view to its sale, at most", 3)
    tab.click("Save")
    work_off(empty)
    assert reading(empty, read_shop) == ShopSettings(None, "EUR", 3, None)
    tab.run()
    tab.fill("text_input", "Its code", "usd").fill("number_input", "One of it, in your currency", 0.9).click(
        "Save the rate"
    )
    assert "USD 0.9" in tab.text
    assert "It is on" in tab.click("Yes, show only the shop's own copy").text
    tab.open("data", view="Metrics").fill("text_input", "Name", "Wished")
    tab.fill("text_input", "Event that your shop sends", "wish").click("Add the metric")
    assert "Wished The share of visitors with any “wish” events" in tab.text
    tab.open("experiments", view="New test").fill("selectbox", "What decides it?", "Wished").click(
        "Start the test"
    )
    work_off(empty)
    test = reading(empty, registry.get, "test-1")
    assert (test.status, test.plan.measured["Wished"].total) == ("running", "count:wish")
    tab.open("data", view="Script and keys").click("Make the key")
    assert re.search('data-key="cl_public_[0-9a-f]{40}"', tab.app.code[0].value)
    assert "cl_public" not in tab.open("overview").open("data", view="Script and keys").app.code[0].value
    assert "cl_public" not in tab.click("Revoke it").text


def test_the_loop_runs_pauses_and_is_abandoned(with_writer, showing):
    showing(with_writer)
    tab = Tab().open("loop").click("Yes, begin a round")
    work_off(with_writer)
    assert "Round 1 is showing its drafts at random" in tab.run().text
    assert "The loop is paused" in tab.click("Pause").text
    assert "`" not in tab.text
    assert "Round 1 is showing" in tab.click("Resume").text
    assert "Advance the round ✓ done" in tab.open("loop", view="Jobs").text
    tab.open("loop", view="Models").app.session_state["samples 1"] = True
    assert re.search("Writer model 1 in use .* Product Text .", tab.run().text)
    assert "Round 1 was abandoned" in tab.click("Yes, abandon the round").text


def test_a_shops_words_stay_text(empty):
    catalog = {"product_id": HOSTILE, "title": HOSTILE, "description": HOSTILE, "colour": HOSTILE}
    load_catalog(empty, pl.DataFrame([catalog]).with_columns(description=pl.lit("A plain mug.")), HOSTILE)
    with empty.engine.begin() as connection:
        add_copy(connection, pl.DataFrame({"product_id": [HOSTILE], "text": [HOSTILE]}), "import")
        lifecycle.create(connection, Plan(key=HOSTILE, arms=[HOSTILE, "b"], hypothesis=HOSTILE))
        lifecycle.start(connection, HOSTILE)
    tab, seen = Tab(), 0
    for page, parameters in [
        *VIEWS[:8],
        ("products", {"product": HOSTILE}),
        ("result", {"test": f"{HOSTILE}?"}),
    ]:
        tab.open(page, **parameters)
        seen += HOSTILE in tab.text
        assert "<img" not in tab.html
        elements = (*tab.app.markdown, *tab.app.error, *tab.app.warning, *tab.app.header, *tab.app.title)
        assert not any("**bold" in one.value for one in elements)
        assert not any("**bold" in one.label for one in tab.app.button)
    assert seen >= 6
    assert HOSTILE in tab.errors[0]


def test_failures_are_sentences(empty, showing, monkeypatch):
    monkeypatch.setattr(overview, "read_health", lambda workspace: 1 / 0)
    assert Tab().run().errors == [
        "Something went wrong in copylift. Try again; the dashboard's log has the details."
    ]
    showing(replace(empty, settings=type(empty.settings)(home=empty.settings.home, database_url="sqlite://")))
    assert "not a Postgres URL" in Tab().run().errors[0]


@pytest.mark.parametrize(
    ("email", "claims", "words"),
    [
        (None, {}, "Sign in to copylift"),
        ("stranger@shop.example", {}, "You have no role"),
        ("admin@shop.example", {"email_verified": False}, "no verified email"),
    ],
)
def test_without_a_role_nothing_is_shown(stocked, showing, email, claims, words):
    showing(stocked, **SIGN_IN)
    tab = Tab(email, **claims).open("products")
    assert words in tab.text + "".join(tab.errors)
    assert "P0001" not in tab.text


def test_faulty_data_show_no_figures_and_a_metric_may_be_better_when_lower(empty):
    shop = Shop(empty)
    shop.start(primary="slow", metrics={"slow": {"total": "units", "better": "lower"}}, method="sequence")
    shop.send(traffic(shop.assigned(3000), {"a": 0.1, "b": 0.3}, days=4))
    shop.do(lifecycle.stop, "t", day(4))
    tab = Tab().open("result")
    assert re.search(r"Slow .* \+[\d.]+% ▼ worse", tab.text)
    assert "Wins below" in tab.app.get("vega_lite_chart")[0].proto.spec
    shop.send(views(shop.assigned(6000, "w").filter(arm="a"), 0.5))
    assert "No verdict" in tab.run().text
    assert "What changed" not in [header.value for header in tab.app.header]
    assert "likely" not in tab.text
