"""Every page, on an empty workspace and a full one."""

import re
from dataclasses import replace

import polars as pl
import pytest
from PIL import Image

from benchmarks.dashboard_shop import RUNNING, SHIPPED
from copylift.artwork.uploads import add_images
from copylift.catalog.adding import add_copy
from copylift.catalog.copy import read_copy
from copylift.catalog.importing import load_catalog
from copylift.catalog.queue import Selection, count_queue
from copylift.desk import experiments, overview, recent, results, uploads
from copylift.desk.session import open_desk
from copylift.events.rollups import refreshed
from copylift.events.shop import Shop as ShopSettings
from copylift.events.shop import read_shop
from copylift.experiments import lifecycle, registry
from copylift.experiments.history import recent_history
from copylift.experiments.plan import Plan
from copylift.experiments.power import size
from copylift.files.images import encode_image
from copylift.jobs.claims import announce_worker, holding_locks
from copylift.jobs.queue import read_jobs
from copylift.simulation.demo_record import MARKER, demo_settings
from copylift.simulation.listings import run_title_test
from copylift.store.schema.catalog import image_facts
from copylift.store.workspace import open_workspace
from copylift_dashboards.parts.report import report
from tests.conftest import Command
from tests.dashboards.conftest import PAGES, SIGN_IN, VIEWS, Tab, work_off
from tests.experiments.conftest import Shop, day, traffic, views

ANSWERS = {
    "overview": ("Next: bring in your products", "“speak-to-the-shopper” has a winner to ship"),
    "experiments": ("Nothing is running", "2 tests are running"),
    "result": ("There is no test yet", "Yes, ship “new”"),
    "review": ("There is nothing to review yet", "30 descriptions wait for you"),
    "products": ("There are no products yet", "P0020"),
    "model": ("There is no model yet", "Yes: it picks texts that sell more"),
    "loop": ("No round has begun", "No round has begun"),
    "data": ("First, upload your products", "Your products and events are in"),
}
HOSTILE = "<img src=x> **bold** [link](page) :red[hot] $x$"


def reading(workspace, read, *arguments):
    with workspace.engine.connect() as connection:
        return read(connection, *arguments)


@pytest.mark.parametrize("kind", ["empty", "full"])
def test_every_page_answers_its_question(kind, request):
    request.getfixturevalue(kind)
    tab = Tab()
    for page, parameters in VIEWS:
        tab.open(page, **parameters)
        assert tab.errors == [], (page, parameters)
        assert parameters or ANSWERS[page][kind == "full"] in tab.text
        assert any("Simulated data" in info.value for info in tab.app.info) == (kind == "full")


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


def test_a_result_page_gives_the_numbers_of_the_report_command(full):
    told = Command(full.settings).json("experiment", "report", RUNNING)
    tab = Tab().open("result", test=RUNNING)
    splits = tab.widget("Split by", "selectbox").options
    page = " ".join(tab.fill("selectbox", "Split by", split).run().text for split in splits).replace("−", "-")
    desk = open_desk(full)
    (test,) = experiments.find_tests(desk, RUNNING)
    shared = report(desk, test.experiment, results.read_result(desk, test))
    shared = " ".join(re.sub("<[^>]+>", " ", shared).replace("−", "-").split())

    told["results"][0]["lift"] = told["corrected_lift"]
    rows = [*told["results"], *(one["result"] for one in told["guardrails"])]
    rows += [one["results"][0] for one in (*told["segments"], *told["categories"])]
    assert (told["verdict"], len(rows)) == ("ship", 15)
    for text in (page, shared):
        for row in rows:
            low, high = row["lift_interval"]
            word = "(▲ better|▼ worse)" if row["significant"] else "unclear"
            lift, ends = (re.escape(one) for one in (f"{row['lift']:+.1%}", f"{low:+.1%} to {high:+.1%}"))
            assert re.search(f"{lift} {word} {ends}", text), row
        amount, low, high = (
            f"+${float(f'{n:.3g}'):,.0f}" for n in (told["money"]["amount"], *told["money"]["interval"])
        )
        assert f"Revenue a month {amount} likely {low} to {high}" in text
        assert f"Visitors counted {told['visitors']:,} of {told['planned_visitors']:,} planned" in text
        assert f"{told['arms']['live']:,} in “live”, {told['arms']['new']:,} in “new”" in text
    assert "Simulated data" in shared
    steps = results.steps(results.read_result(desk, test), "new")
    assert [step.lift > step.upper for step in steps] == [
        look["lift_intervals"]["new"][0] > 0 for look in told["looks"] if look["lift_intervals"]["new"]
    ]


def test_shipping_rolling_back_and_exporting(full):
    def live():
        return reading(full, read_copy)["text"][0]

    tab = Tab().open("result").click("Yes, ship it")
    assert "“new” has shipped" in tab.text
    assert live().startswith("Your new")
    assert "It waits" in tab.open("data", view="Export").click("Make the export").text
    (job,) = work_off(full)
    assert "New copy for 30 products" in tab.run().text
    assert live().encode() in uploads.exported_file(open_desk(full), job.result["files"][0]["file"])
    assert "rolled back" in tab.open("result", test=RUNNING).click("Yes, roll back").text
    assert live().startswith("This")
    assert [entry.actor for entry in reading(full, registry.read_log, RUNNING)][-1] == "local user"
    assert "shipped test speak-to-the-shopper" in tab.open("data", view="Audit log").text


def test_the_form_sizes_a_test_as_it_is_filled_in_and_warns_of_a_conflict(full):
    tab = Tab().open("review").click("Yes, approve all").open("experiments", view="New test")
    assert f"“{RUNNING}” is testing the description of 30 of these products" in tab.warnings[-1]
    assert re.search("Live This .* New Meet the ", tab.text)
    work_off(full)
    plan = Plan(key="peer", arms=["a", {"name": "b", "copy_set": SHIPPED}])
    history = recent_history(full, plan)
    for lift, share in ((20, 100), (40, 50)):
        tab.fill("number_input", "Smallest lift that matters, in %", float(lift))
        tab.fill("number_input", "Share of visitors, in %", share).run()
        power = size(
            plan.changed(smallest_lift=lift / 100, coverage=share / 100 * 0.7), history
        )  # less the holdout
        assert f"About {power.days} days It needs {power.visitors:,} visitors" in tab.text
    assert work_off(full) == []
    assert "already testing" in tab.click("Start the test").errors[0]
    assert len(reading(full, registry.find)) == 3
    tab.fill("text_input", "Name", "third").click("Save as a draft")
    assert "This test has not started" in tab.text
    tab.open("result", test=RUNNING).fill("number_input", "Share of visitors in the test, in %", 40)
    tab.click("Set the share").click("Yes, stop").open("result", test="third").click("Yes, start")
    third = reading(full, registry.get, "third")
    assert (third.status, third.planned_visitors, third.plan.coverage) == ("running", power.visitors, 0.5)
    assert reading(full, registry.get, RUNNING).plan.coverage == 0.4

    tab.open("experiments", view="New test", like="third").click("Save as a draft")
    assert reading(full, registry.get, "third-1").plan.arms == third.plan.arms
    assert "third-1" in tab.open("experiments").fill("text_input", "Search", "draft").run().text
    assert SHIPPED not in tab.text


def test_review_marks_faults_and_takes_each_decision(full):
    def count(state):
        return reading(full, count_queue, Selection(state))

    tab = Tab().open("review")
    assert "<ins>Meet the</ins>" in tab.html
    tab.click("Approve").click("Reject", place=1)
    assert (count("waiting"), count("rejected")) == (28, 1)
    assert tab.widget("Approve").disabled  # its card has stayed, so a second click approves no other
    wording = tab.widget("Your wording", "text_area", 2).value
    tab.fill("text_area", "Your wording", f"{wording} It is waterproof.", 2).click("Save and approve", 2)
    assert "<mark>waterproof</mark>" in tab.html
    assert "The text says 'waterproof'" in tab.text
    tab.fill("text_area", "Your wording", wording.replace("Meet the", "Here is the"), 2).click(
        "Save and approve", 2
    )
    assert (count("waiting"), count("approved"), count("held")) == (27, 62, 5)

    tab.open("review", view="By sample").click("Draw a sample")
    assert "0 of 27 read" in tab.text
    assert "1 of 27 read, with 0 faults" in tab.click("Approve").text


def test_a_product_shows_its_versions_and_scores_a_typed_text(full):
    tab = Tab().open("products").click("Next")
    assert ("P0021" in tab.text, "P0020" in tab.text) == (True, False)
    assert re.findall(
        "P00..", tab.fill("text_input", "Find a product, to compare its texts", "p0007").run().text
    ) == ["P0007"]
    tab.open("products", product="P0001")
    counts = re.findall(r"([\d,]+) views · ([\d,]+) sold", tab.text)
    with full.engine.connect() as connection:
        raw = connection.exec_driver_sql(
            "SELECT count(*) FROM events WHERE product_id = 'P0001' GROUP BY type ORDER BY type DESC"
        )
        assert [
            sum(int(n.replace(",", "")) for n in column) for column in zip(*counts, strict=True)
        ] == raw.scalars().all()
    assert re.search(r"Text \d should sell [\d.]+% more than the live one", tab.text)
    typed = "Your cream steel casserole, with a steam vent and a wooden handle!"
    tab.fill("text_area", "Your text", typed).click("Check and score it").click(
        "Score all, and shade their phrases"
    )
    assert "It passes every check" in tab.text
    work_off(full)
    assert tab.run().text.count("ScoreA") == 7  # the legend, five versions and the typed text
    assert 'class="phrase good"' in tab.html
    assert "Text 6" in tab.click("Add as a candidate").text
    assert tab.click("Add as a candidate").errors == ["This product has that text already."]
    assert tab.open("products", product="none").errors == ["There is no product “none” in the catalog."]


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


def test_a_viewer_sees_every_page_and_can_press_nothing_that_changes(full, showing):
    showing(full, **SIGN_IN)
    harmless = {
        "Sign out",
        "Previous",
        "Next",
        "Show the next ones",
        "Check and score it",
        "Score all, and shade their phrases",
    }
    tab, greyed = Tab("viewer@shop.example"), 0
    for page, parameters in [*VIEWS, ("products", {"product": "P0001"})]:
        tab.open(page, **parameters)
        assert tab.errors == []
        assert {one.label for one in tab.app.button if not one.disabled} <= harmless, page
        greyed += sum(one.disabled for one in tab.app.button)
    assert greyed > 30


def test_a_role_that_is_taken_away_holds_from_the_next_click(full, showing):
    showing(full, **SIGN_IN)
    editor, admin = (
        Tab("Editor@shop.example").open("result"),
        Tab("admin@shop.example").open("data", view="People"),
    )
    admin.fill("selectbox", "Person", "editor@shop.example").fill("selectbox", "New role", "viewer").click(
        "Change it"
    )
    assert editor.click("Yes, ship it").errors == [
        "That takes the editor role, and yours is viewer. Ask an admin for it."
    ]
    assert reading(full, registry.get, RUNNING).status == "running"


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


def test_two_people_do_not_overwrite_each_other(full, showing):
    showing(full, **SIGN_IN)
    first, second = Tab("editor@shop.example"), Tab("admin@shop.example")

    def both(page, **parameters):
        return first.open(page, **parameters), second.open(page, **parameters)

    both("review")
    first.click("Reject")
    assert "editor@shop.example rejected it" in second.click("Approve").errors[0]
    both("result", test=RUNNING)
    first.fill("number_input", "Share of visitors in the test, in %", 40).click("Set the share")
    second.fill("number_input", "Share of visitors in the test, in %", 70).click("Set the share")
    assert "Somebody changed this test" in second.errors[0]
    assert second.widget("Share of visitors in the test, in %", "number_input").value == 40
    both("data", view="Checks")
    first.fill("text_area", "No text may say", "meet").click("Save the rules")
    assert (
        "Somebody changed the rules"
        in second.fill("text_area", "No text may say", "cheap").click("Save the rules").errors[0]
    )
    work_off(full)
    assert second.run().widget("No text may say", "text_area").value == "meet"
    assert reading(full, count_queue, Selection("waiting")) == 0


def test_the_overview_speaks_of_a_holdout_only_for_what_shipped_while_it_ran(full):
    tab = Tab()
    assert re.search("Yes, it is earning: .* All that has shipped since", tab.text)
    tab.open("result", test="holdout").click("Yes, stop").open("result", test=RUNNING).click("Yes, stop")
    assert re.search("Until .*, it was earning", tab.open("overview").text)
    assert "The last winner measured" in tab.click("Yes, start a holdout").text
    assert "Too early to say" in tab.open("result", test=RUNNING).click("Yes, ship it").open("overview").text
    tab.open("experiments", view="New test", like=RUNNING)
    assert "live already" in tab.warnings[-1]
    assert "against live" not in tab.open("products", product="P0001").text  # those were against older copy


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


def test_a_test_can_be_stopped_while_the_rollups_are_busy(full, monkeypatch):
    monkeypatch.setattr(recent, "FIRST_PATIENCE_SECONDS", 0)
    with refreshed(full):
        tab = Tab().open("experiments")
        assert "Counting the latest events" in tab.text
        tab.click("Yes, stop")
    assert reading(full, registry.get, RUNNING).status == "stopped"
    monkeypatch.setattr(recent, "FIRST_PATIENCE_SECONDS", 120)
    assert "Yes, ship" in tab.run().text
