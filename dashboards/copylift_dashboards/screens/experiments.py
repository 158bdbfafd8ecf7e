"""Experiments: what is running, and how do I start one?"""

from collections import Counter

import streamlit as st

from copylift.desk import experiments, results
from copylift.desk.experiments import OPEN, Seen
from copylift.desk.session import Desk
from copylift_dashboards.parts import actions, figures, state, steps, tables, verdicts
from copylift_dashboards.parts.blocks import answer, draw, head, meter, quiet, text
from copylift_dashboards.screens import planning

PAGE = 8


def show(desk: Desk) -> None:
    st.title("Plan a test" if st.query_params.get("view") == "New test" else "What is running?", anchor=False)
    view, tab = state.tabs(["Tests", "New test"])
    with tab:
        if view == "Tests":
            _list(desk)
        else:
            planning.show(desk)


def _list(desk: Desk) -> None:
    tests = experiments.find_tests(desk)
    if not tests:
        draw(
            answer(
                "Nothing is running",
                "A test shows new copy to half of your visitors, and finds which sells more.",
            )
        )
        state.link("Plan the first test", "experiments", view="New test")
        return
    counts = Counter(test.experiment.status for test in tests)
    running = counts.pop("running", 0)
    others = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.items())
    headline = f"{figures.counted(running, 'test')} {'is' if running == 1 else 'are'} running"
    draw(answer(headline if running else "Nothing is running", others and f"Other tests: {others}."))
    words = st.text_input(
        "Search", placeholder="Search by name, hypothesis or status", label_visibility="collapsed"
    )
    tests = experiments.find_tests(desk, words) if words else tests
    pager = state.Pager(words)
    first = pager.after or 0
    for test in tests[first : first + PAGE]:
        with st.container(border=True):
            _card(desk, test)
    pager.draw(first + PAGE if len(tests) > first + PAGE else None)
    if not tests:
        draw(quiet("No test has those words."))
        return
    kept = ("key", "status", "started_at", "stopped_at", "planned_visitors", "shipped_arm")
    rows = [{name: getattr(test.experiment, name) for name in kept} for test in tests]
    tables.download("experiments", rows)


def _card(desk: Desk, test: Seen) -> None:
    draw(head(test.key, *verdicts.tags(test.experiment)))
    with actions.reported():  # a test can be stopped even while its figures cannot be read
        _standing(desk, test)
    if not steps.starting(test):
        with st.container(horizontal=True, vertical_alignment="center"):
            if test.experiment.status == "draft":
                steps.discard_button(test)
            steps.running_buttons(test)
            state.link("Result", "result", test=test.key)


def _standing(desk: Desk, test: Seen) -> None:
    experiment, readout = test.experiment, results.read_result(desk, test)
    facts = [f"{figures.share(experiment.plan.coverage)} of visitors"]
    if experiment.started_at:
        facts += [
            f"started {figures.day(experiment.started_at, desk.shop.zone)}",
            f"{readout.enrolled:,} have entered",
        ]
    blocks = [text(f"{verdicts.headline(experiment, readout)[0]}.")]
    if experiment.status in OPEN and readout.planned_visitors:
        blocks.append(meter(readout.visitors, readout.planned_visitors))
        facts.append(f"{readout.visitors:,} of {readout.planned_visitors:,} counted")
    draw(*blocks, quiet(" · ".join(facts)))


if __name__ == "__main__":
    show(state.current())
