"""Every page, on an empty workspace and a full one."""

import re

import pytest

from benchmarks.dashboard_shop import RUNNING, SHIPPED
from copylift.catalog.copy import read_copy
from copylift.catalog.queue import Selection, count_queue
from copylift.desk import experiments, recent, results, uploads
from copylift.desk.session import open_desk
from copylift.events.rollups import refreshed
from copylift.experiments import registry
from copylift.experiments.history import recent_history
from copylift.experiments.plan import Plan
from copylift.experiments.power import size
from copylift_dashboards.parts.report import report
from tests.conftest import Command
from tests.dashboards.conftest import SIGN_IN, VIEWS, Tab, reading, work_off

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


@pytest.mark.parametrize("kind", ["empty", "full"])
def test_every_page_answers_its_question(kind, request):
    request.getfixturevalue(kind)
    tab = Tab()
    for page, parameters in VIEWS:
        tab.open(page, **parameters)
        assert tab.errors == [], (page, parameters)
        assert parameters or ANSWERS[page][kind == "full"] in tab.text
        assert any("Simulated data" in info.value for info in tab.app.info) == (kind == "full")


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
        power = size(plan.changed(smallest_lift=lift / 100, coverage=share / 100), history)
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
    assert "against live" not in tab.text  # the model learnt while other copy was live
    typed = "Your cream steel casserole, with a steam vent and a wooden handle!"
    tab.fill("text_area", "Your text", typed).click("Check and score it").click(
        "Score all, and shade their phrases"
    )
    assert "It passes every check" in tab.text
    work_off(full)
    assert tab.run().text.count("ScoreA") == 7  # the legend, five versions and the typed text
    assert re.search(r"Text \d should sell [\d.]+% more than the live one", tab.text)
    assert 'class="phrase good"' in tab.html
    assert "Text 6" in tab.click("Add as a candidate").text
    assert tab.click("Add as a candidate").errors == ["This product has that text already."]
    assert tab.open("products", product="none").errors == ["There is no product “none” in the catalog."]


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
    assert re.search("whether it is earning All that has shipped since", tab.text)
    tab.open("result", test="holdout").click("Yes, stop").open("result", test=RUNNING).click("Yes, stop")
    assert "The holdout ended without an answer" in tab.open("overview").text
    assert "The last winner measured" in tab.click("Yes, start a holdout").text
    assert "Too early to say" in tab.open("result", test=RUNNING).click("Yes, ship it").open("overview").text
    tab.open("experiments", view="New test", like=RUNNING)
    assert "live already" in tab.warnings[-1]


def test_a_test_can_be_stopped_while_the_rollups_are_busy(full, monkeypatch):
    monkeypatch.setattr(recent, "FIRST_PATIENCE_SECONDS", 0)
    with refreshed(full):
        tab = Tab().open("experiments")
        assert "Counting the latest events" in tab.text
        tab.click("Yes, stop")
    assert reading(full, registry.get, RUNNING).status == "stopped"
    monkeypatch.setattr(recent, "FIRST_PATIENCE_SECONDS", 120)
    assert "Yes, ship" in tab.run().text
