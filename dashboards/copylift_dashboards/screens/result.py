"""Result: do I ship?"""

from dataclasses import asdict
from functools import partial
from typing import Any
from urllib.parse import urlencode, urljoin

import streamlit as st

from copylift.desk import experiments, results
from copylift.desk.experiments import OPEN, Seen
from copylift.desk.session import Desk
from copylift.experiments.report import Readout
from copylift.experiments.results import Result
from copylift_dashboards.parts import actions, charts, figures, spans, state, steps, tables, verdicts
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import answer, checks, draw, head, quiet, section, text
from copylift_dashboards.parts.report import report


def show(desk: Desk) -> None:
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.title("Do I ship?", anchor=False, width="content")
        tests = {test.key: test for test in experiments.find_tests(desk)}
        key = _choose(tests) if tests else None
    if not tests:
        draw(answer("There is no test yet", "Once one is running, this page tells you whether to ship it."))
        state.link("Plan a test", "experiments", view="New test")
        return
    if key not in tests:
        actions.fail(f"There is no test “{key}”. Choose one from the list.")
        return
    test = tests[key]
    readout = results.read_result(desk, test)
    draw(head(test.key, *verdicts.tags(test.experiment)), quiet(test.experiment.plan.hypothesis))
    draw(verdicts.answer(test.experiment, readout))
    if not steps.starting(test):
        _decide(desk, test, readout)
    if verdicts.has_figures(readout):
        draw(verdicts.tiles(test.experiment, readout))
        _metrics(desk, test, readout)
        _over_time(test, readout)
        _segments(test, readout)
    if test.experiment.phases:
        section("Can the data be believed?")
        draw(checks(verdicts.health(readout)))
        draw(quiet(verdicts.method(readout)))
    _history(desk, test)


def _choose(tests: dict[str, Seen]) -> str:
    begun = (
        key for key, test in tests.items() if test.experiment.phases and not test.experiment.plan.holdout
    )
    chosen = st.query_params.get("test") or next(begun, next(iter(tests)))
    st.query_params["test"] = chosen  # or shipping would turn to another test
    field = f"test {chosen}"

    def follow() -> None:
        st.query_params["test"] = typed(field)

    place = list(tests).index(chosen) if chosen in tests else None
    st.selectbox(
        "Test", list(tests), place, key=field, on_change=follow, label_visibility="collapsed", width=300
    )
    return chosen


def _decide(desk: Desk, test: Seen, readout: Readout) -> None:
    plan, status = test.experiment.plan, test.experiment.status
    undecided = status in OPEN and not plan.holdout
    with st.container(horizontal=True, vertical_alignment="center"):
        if undecided and readout.winner:
            actions.confirm(
                "Ship it",
                f"The test ends: everybody but the holdout gets “{readout.winner}”. You can roll it back.",
                partial(experiments.ship, test=test, arm=readout.winner),
                key=test.key,
                done="Shipped.",
                type="primary",
            )
        if status == "shipped":
            actions.confirm(
                "Roll back",
                "The copy that this test replaced goes live again. If you have exported, export once more.",
                partial(experiments.roll_back, test=test),
                key=test.key,
                done="Rolled back.",
            )
        if status in ("draft", "stopped") or (undecided and readout.verdict == "keep"):
            steps.discard_button(test, type="primary" if readout.verdict == "keep" else "secondary")
        if undecided and not readout.winner and desk.may("admin"):
            _overrule(test)
        _share(desk, test, readout)
        steps.running_buttons(test)
        if status in ("shipped", "rolled_back") and plan.tests_copy:
            state.link("Export to your shop", "data", view="Export")


def _overrule(test: Seen) -> None:
    field = f"arm {test.key}"
    with actions.opening("Overrule", f"Ship it anyway {test.key}", "admin"):
        draw(text("The data do not support shipping. The log will say that you overruled them."))
        st.selectbox("Arm to ship", test.experiment.plan.arm_names[1:], key=field)
        actions.button(
            "Ship it anyway",
            lambda desk: experiments.ship(desk, test, typed(field), overrule=True),
            key=test.key,
            needed="admin",
            done="Shipped.",
        )


def _share(desk: Desk, test: Seen, readout: Readout) -> None:
    query = urlencode({"test": test.key} | ({"shop": "demo"} if desk.is_demo else {}))
    with st.popover("Share"):
        draw(quiet("A link, for people who can open this dashboard"))
        st.code(urljoin(st.context.url or "", f"/result?{query}"), language=None, wrap_lines=True)
        tables.offer("Download the report", partial(report, desk, test.experiment, readout), "result.html")


def _row(result: Result) -> dict[str, Any]:
    low, high = result.lift_interval or (None, None)
    kept = (
        "metric",
        "arm",
        "control",
        "treatment",
        "lift",
        "p",
        "adjusted_p",
        "chance_to_win",
        "significant",
    )
    return {name: getattr(result, name) for name in kept} | {"lift_low": low, "lift_high": high}


def _metrics(desk: Desk, test: Seen, readout: Readout) -> None:
    control = test.experiment.plan.arm_names[0]
    early = " No visitor counts yet, so these figures are provisional." if readout.provisional else ""
    section(
        "What changed",
        f"Against “{control}”. The dot is the best estimate, and the bar is the likely range. A bar that "
        f"crosses the line could be chance.{early}",
    )
    draw(spans.plot(verdicts.metric_spans(test.experiment, readout, desk.shop.currency)))
    measured = (*readout.results, *(one.result for one in readout.guardrails))
    tables.download(
        "metrics", [_row(one) | {"corrected_lift": results.reported_lift(readout, one)} for one in measured]
    )


def _over_time(test: Seen, readout: Readout) -> None:
    result, arms = results.leading(readout), test.experiment.plan.arm_names[1:]
    if result is None or len(readout.looks) < 2:
        return
    section(
        "Lift over time",
        "The test is decided when the lift passes a boundary. They close in as visitors add up.",
    )
    arm = st.selectbox("Arm", arms, arms.index(result.arm), width=300) if len(arms) > 1 else result.arm
    if looks := results.steps(readout, arm):
        charts.lift_over_time(looks, test.experiment.plan.measured[result.metric].direction)
        tables.download("looks", [asdict(look) for look in looks])


def _segments(test: Seen, readout: Readout) -> None:
    if not (breakdowns := verdicts.breakdowns(readout)):
        return
    section("For whom", "Ideas for the next test. They are corrected for being many, and decide nothing.")
    dimension = st.selectbox("Split by", list(breakdowns), width=300)
    draw(spans.plot(verdicts.slice_spans(test.experiment, breakdowns[dimension])))
    rows = [
        {"split": name, "value": one.value, "visitors": one.visitors} | _row(result)
        for name, slices in breakdowns.items()
        for one in slices
        for result in one.results
    ]
    tables.download("segments", rows)


def _history(desk: Desk, test: Seen) -> None:
    with st.expander("Who did what"):
        rows = [
            {"When": entry.at, "Who": entry.actor, "What": entry.action}
            for entry in experiments.read_history(desk, test.key)
        ]
        tables.table("history", rows, {"When": partial(figures.moment, zone=desk.shop.zone)})


if __name__ == "__main__":
    show(state.current())
