"""Overview: is this earning money, and what needs me?"""

from datetime import UTC, datetime

import streamlit as st

from copylift.desk import experiments, overview, results, work
from copylift.desk.experiments import Seen
from copylift.desk.overview import FirstSteps
from copylift.desk.session import Desk
from copylift.experiments.report import Readout
from copylift.simulation.demo_record import has_demo
from copylift_dashboards.parts import (
    actions,
    charts,
    figures,
    health,
    progress,
    spans,
    state,
    tables,
    verdicts,
)
from copylift_dashboards.parts.blocks import answer, checks, draw, head, meter, quiet, section, tag, text
from copylift_dashboards.screens.needs import Need, find_needs

MOST_SHOWN = 8


def show(desk: Desk) -> None:
    tests = experiments.find_tests(desk)
    holdouts = [test for test in tests if test.experiment.plan.holdout and test.experiment.phases]
    holdout = next(iter(holdouts), None)
    if len(holdouts) == sum(bool(test.experiment.phases) for test in tests):
        _welcome(desk, tests, holdout)
        return
    st.title("Is this earning money?", anchor=False)
    shipped = [test for test in tests if test.experiment.status == "shipped"]
    shipped.sort(key=lambda test: test.decided_at or datetime.now(UTC), reverse=True)
    measuring = overview.measuring_holdout(holdout, shipped)
    if measuring:
        _against_holdout(desk, measuring)
    else:
        _without_holdout(desk, shipped)
    if not (holdout and holdout.experiment.status == "running"):
        _offer_holdout(desk)
    needs, running = st.columns(2, gap="large")
    with needs:
        section("What needs you")
        _needs(list(find_needs(desk, tests)))
    with running:
        section("Running tests")
        _running(desk, tests)
    if measuring:
        _cumulative(results.read_result(desk, measuring))
    if shipped:
        _shipped(desk, shipped[:MOST_SHOWN])
    section("Data health")
    health.show(desk)


def _welcome(desk: Desk, tests: list[Seen], holdout: Seen | None) -> None:
    st.title("Welcome to copylift", anchor=False)
    done = desk.recent(overview.read_first_steps)
    _first_steps(done)
    if needs := list(find_needs(desk, tests)):
        section("What needs you")
        _needs(needs)
    if done.events and not holdout:
        section(
            "Measure the total", "A holdout that starts before the first test shows what all of them earn."
        )
        _offer_holdout(desk)
    _offer_demo(desk)
    section("Data health")
    health.show(desk)


def _first_steps(done: FirstSteps) -> None:
    steps = [
        (
            done.products,
            "Bring in your products",
            "Upload your shop's export as it is.",
            "data",
            {"view": "Upload"},
        ),
        (
            done.events,
            "Connect views and orders",
            "Put one script tag in your shop, or upload past events.",
            "data",
            {"view": "Script and keys"},
        ),
        (done.written, "Write new copy", "copylift drafts it from each product's own facts.", "review", {}),
        (done.approved, "Approve what is fit to show", "Nothing reaches a shopper unapproved.", "review", {}),
        (
            False,
            "Start a test",
            "It tells you when to ship, and what that is worth.",
            "experiments",
            {"view": "New test"},
        ),
    ]
    left = [step for step in steps if not step[0]]
    more = f"{len(steps) - len(left)} of {len(steps)} steps to your first test are done."
    draw(answer(f"Next: {left[0][1].lower()}", more, "good"))
    for number, (is_done, title, how, page, where) in enumerate(steps, 1):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container():
                draw(head(f"{number}. {title}", *([tag("✓ done", "good")] if is_done else [])), quiet(how))
            state.link("Open", page, **where)


def _offer_demo(desk: Desk) -> None:
    if desk.is_demo:
        return
    section(
        "Or see it work first",
        "The demo runs two rounds on a simulated shop, apart from your data. It takes a few minutes, and "
        "downloads two small models the first time.",
    )
    job = work.latest(desk, "demo")
    progress.finished(job)
    if job and job.pending:
        return
    if has_demo(desk.own.settings) and (job is None or job.state == "done"):
        state.link("Open the demo", "overview", shop="demo")
    else:
        actions.button("Run the demo", overview.run_demo)


def _against_holdout(desk: Desk, holdout: Seen) -> None:
    test, readout = holdout.experiment, results.read_result(desk, holdout)
    words, tone = verdicts.headline(test, readout)
    since = figures.day(test.phases[0].started_at, desk.shop.zone)
    more = f"All that has shipped since {since}, against visitors who were held back on that day's copy."
    if exported := desk.recent(overview.count_exported):
        more += f" Exported products ({exported:,}) look the same to both, so this understates the lift."
    draw(
        answer(
            words, figures.in_page_terms(readout.sentence) if readout.verdict == "withheld" else more, tone
        )
    )
    if verdicts.has_figures(readout):
        draw(verdicts.tiles(test, readout))


def _without_holdout(desk: Desk, shipped: list[Seen]) -> None:
    if not shipped:
        draw(
            answer("Nothing has shipped yet", "Earnings show here once a test has a winner, and you ship it.")
        )
        return
    readout = results.read_result(desk, shipped[0])
    won = readout.winner == shipped[0].experiment.shipped_arm and verdicts.worth(readout)
    words = f"The last winner measured {won}" if won else "What shipped last had not won a test"
    more = f"Tests shipped: {len(shipped):,}. A holdout measures all that ships after it starts."
    draw(answer(words, more, "good" if won else "plain"))


def _offer_holdout(desk: Desk) -> None:
    if not desk.is_demo:
        actions.confirm(
            "Start a holdout",
            "A few visitors go on seeing today's copy, so that all that ships later is measured against "
            "it. It can start only while no test of copy is running.",
            experiments.start_holdout,
            done="The holdout has begun.",
        )


def _needs(needs: list[Need]) -> None:
    if not needs:
        draw(checks([("good", "Nothing waits for you.")]))
    for need in needs[:MOST_SHOWN]:
        with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            with st.container():
                draw(text(need.words))
            state.link(need.verb, need.page, **need.where)


def _running(desk: Desk, tests: list[Seen]) -> None:
    running = [
        test for test in tests if test.experiment.status == "running" and not test.experiment.plan.holdout
    ]
    if not running:
        draw(checks([("plain", "No test is running.")]))
        state.link("Plan a test", "experiments", view="New test")
    for test in running[:MOST_SHOWN]:
        readout = results.read_result(desk, test)
        planned = readout.planned_visitors
        with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            with st.container():
                draw(
                    head(test.key, verdicts.tags(test.experiment)[1]),
                    *([meter(readout.visitors, planned)] if planned else []),
                    quiet(verdicts.headline(test.experiment, readout)[0]),
                )
            state.link("Result", "result", test=test.key)


def _cumulative(readout: Readout) -> None:
    result = results.leading(readout)
    if result and verdicts.has_figures(readout) and (looks := results.steps(readout, result.arm)):
        section(
            "Lift against the holdout",
            f"{figures.metric_label(result.metric)}, over all visitors up to each day.",
        )
        charts.lift_over_time(looks)
        kept = ("day", "visitors", "lift", "low", "high")
        tables.download("holdout", [{name: getattr(look, name) for name in kept} for look in looks])


def _shipped(desk: Desk, shipped: list[Seen]) -> None:
    rows = []
    for test in shipped:
        readout = results.read_result(desk, test)
        result, money = results.shipped_or_leading(test.experiment, readout)
        if result and verdicts.has_figures(readout):
            note = figures.metric_label(result.metric)
            if money:
                note += f" · about {figures.gain(money.amount, money.currency)} a month"
            tone = verdicts.tone_of(test.experiment, result)
            rows.append(
                spans.Span(test.key, note, results.reported_lift(readout, result), result.lift_interval, tone)
            )
    if rows:
        section("What has shipped", "Each as its own test measured it.")
        draw(spans.plot(rows))
        spans.download("shipped", rows)


if __name__ == "__main__":
    show(state.current())
