"""The form for a new test.

It is drawn anew at each change, to show the days needed. The plan is always built from the fields' state, so
that a click straight after typing gets what was typed.
"""

from dataclasses import dataclass
from datetime import datetime, time
from functools import partial
from typing import Any

import streamlit as st

from copylift.catalog.fields import IN_LISTINGS, LABELS
from copylift.desk import experiments, planning, shop
from copylift.desk.planning import Source
from copylift.desk.session import Desk
from copylift.experiments.metrics import BUILT_IN, Metric
from copylift.experiments.plan import Arm, Plan
from copylift.experiments.power import Power
from copylift.jobs.queue import Job
from copylift_dashboards.parts import actions, figures, marking, pictures, progress, state, tables
from copylift_dashboards.parts.actions import Done, typed
from copylift_dashboards.parts.blocks import answer, draw, head, literal, quiet, section, side_by_side

OWN_CHANGE = "A change in the shop's own code"


@dataclass(frozen=True)
class Option:
    """Something to test. Its plan gives the arms, and all that the form does not ask."""

    plan: Plan
    source: Source | None

    @property
    def gathers(self) -> bool:
        return self.source is not None and self.source.copy_set is None


@dataclass(frozen=True)
class Form:
    option: Option
    metrics: dict[str, Metric]
    prefix: str

    def key(self, name: str) -> str:
        return f"{self.prefix} {name}"

    def plan(self) -> Plan:
        given: dict[str, Any] = {
            name: typed(self.key(name))
            for name in ("key", "hypothesis", "primary", "guardrails", "window_days")
        }
        given["coverage"], given["smallest_lift"] = (
            typed(self.key(name)) / 100 for name in ("share", "lift")
        )
        chosen = (given["primary"], *given["guardrails"])
        given["metrics"] = self.option.plan.metrics | {k: v for k, v in self.metrics.items() if k in chosen}
        return self.option.plan.changed(**given, seed=None, visitors=None, method=None, fresh_since=None)

    def traffic(self, desk: Desk, plan: Plan, again: bool = False) -> Job:
        source = self.option.source
        return planning.ask_traffic(desk, plan, self.option.gathers, source.products if source else 0, again)

    def save(self, desk: Desk, start: bool) -> Done:
        plan, since = self.plan(), typed(self.key("since"))
        traffic = self.traffic(desk, plan)
        if power := planning.sized(desk, plan, traffic):
            plan = plan.changed(visitors=max(100, power.visitors))
        elif start and traffic.state == "done":  # a draft is sized when it starts
            plan = plan.changed(method="sequence")
        at = datetime.combine(since, time()) if since else None
        planning.create(desk, plan, gather=self.option.gathers, start=start, at=at)
        return Done("The test is saved.", "result", {"test": plan.key})


def show(desk: Desk) -> None:
    tests = {test.key: test.experiment.plan for test in experiments.find_tests(desk)}
    like = tests.get(st.query_params.get("like", ""))
    options = _options(desk, like)
    chosen = st.selectbox("What do you want to test?", list(options), key=f"what {like and like.key}")
    if (source := options[chosen].source) and source.products:
        draw(quiet(f"They are for {figures.counted(source.products, 'product')}."))
    if not like and not any(option.gathers for option in options.values()):
        draw(quiet("To test new copy, first write some and approve it."))
        state.link("Write and review copy", "review")
    form = Form(options[chosen], options[chosen].plan.metrics | shop.read_choices(desk).metrics, chosen)
    stem = form.option.plan.key
    name = next(name for number in range(1, len(tests) + 2) if (name := f"{stem}-{number}") not in tests)
    questions, outlook = st.columns([5, 4], gap="large")
    with questions:
        _questions(form, name)
    with outlook, actions.reported():
        _outlook(desk, form)
    conflicts = _arms(desk, form.option)
    if typed(form.key("key")).strip() in tests:
        conflicts = [*conflicts, "Another test has that name. Choose a new one."]
    for conflict in conflicts:
        st.warning(literal(conflict), icon=":material/warning:")
    with st.container(horizontal=True):
        actions.button("Start the test", partial(form.save, start=True), type="primary")
        actions.button("Save as a draft", partial(form.save, start=False))


def _options(desk: Desk, like: Plan | None) -> dict[str, Option]:
    options = {}
    if like:
        sets = [arm.copy_set for arm in like.arms[1:] if arm.copy_set]
        options[f"The same as “{like.key}”"] = Option(like, Source(like.field, sets[0], 0) if sets else None)
    for source in desk.recent(planning.read_sources):
        noun = f"{LABELS[source.field]}s"
        what = (
            f"The {noun} of “{source.copy_set}”"
            if source.copy_set
            else f"Approved {noun} that no test has shown"
        )
        arms = [Arm(name="live"), Arm(name="new", copy_set=source.copy_set or "approved")]
        plan = Plan(key=noun.replace(" ", "-"), arms=arms, field=source.field, guardrails=["refund_rate"])
        options[what] = Option(plan, source)
    plain = Plan(key="test", arms=[Arm(name="control"), Arm(name="variant")], guardrails=["refund_rate"])
    return options | {OWN_CHANGE: Option(plain, None)}


def _questions(form: Form, name: str) -> None:
    base = form.option.plan
    metrics = BUILT_IN | base.measured | form.metrics
    deciding = [key for key, one in metrics.items() if not (base.field in IN_LISTINGS and one.per == "views")]
    st.text_input("Name", name, max_chars=100, key=form.key("key"))
    st.text_input("What do you expect?", base.hypothesis, placeholder="Optional", key=form.key("hypothesis"))
    st.selectbox(
        "What decides it?",
        deciding,
        deciding.index(base.primary),
        figures.metric_label,
        key=form.key("primary"),
    )
    lift, share = st.columns(2)
    lift.number_input(
        "Smallest lift that matters, in %",
        0.1,
        99.0,
        min(99.0, max(0.1, 100 * (base.smallest_lift or 0.05))),
        step=1.0,
        format="%g",
        key=form.key("lift"),
        help="Finding a lift half as large takes four times the visitors.",
    )
    share.number_input(
        "Share of visitors, in %", 1, 100, max(1, round(100 * base.coverage)), 5, key=form.key("share")
    )
    with st.expander("More choices"):
        st.multiselect(
            "Guardrails: nothing ships that harms these",
            list(metrics),
            list(base.guardrails),
            figures.metric_label,
            key=form.key("guardrails"),
        )
        st.number_input(
            "Days in which a visitor's orders count", 1, 90, base.window_days, key=form.key("window_days")
        )
        st.date_input(
            "Already running in your shop since",
            None,
            max_value="today",
            key=form.key("since"),
            help="Leave it empty to start now.",
        )


def _outlook(desk: Desk, form: Form) -> None:
    plan = form.plan()
    if not progress.finished(traffic := form.traffic(desk, plan)):
        if not traffic.pending and st.button("Try again"):
            form.traffic(desk, plan, again=True)
            st.rerun()
        return
    if (power := planning.sized(desk, plan, traffic)) is None:
        more = (
            "That takes about two weeks of views and orders. You can start all the same: the test is then "
            "open-ended, and still safe to look at every day."
        )
        draw(answer("Too little traffic so far to say how long it takes", more))
        return
    draw(answer(*_duration(power), "good" if power.can_finish else "bad"))
    rows = [
        {"Days": one.days, "Visitors": one.visitors, "Finds a lift of": one.lift} for one in power.outlooks
    ]
    tables.table("outlook", rows, {"Finds a lift of": figures.share})


def _duration(power: Power) -> tuple[str, str]:
    needs = (
        f"It needs {power.visitors:,} visitors to find a lift of {figures.share(power.lift)}, with a chance "
        f"of {power.power:.0%}. That rests on {figures.counted(power.history_days, 'day')} of your traffic."
    )
    if power.can_finish:
        return f"About {power.days} days", f"{needs} A larger lift shows sooner."
    return "It would not finish in six months", f"{needs} Look for a larger lift, or take more visitors."


def _arms(desk: Desk, option: Option) -> list[str]:
    """Shows both, and gives what keeps the test from starting."""
    plan, source = option.plan, option.source
    section("What visitors will see")
    if source is None:
        arms = " or ".join(f"“{name}”" for name in plan.arm_names)
        draw(quiet(f"Your shop's code asks for this test by its name, gets {arms}, and shows what it likes."))
        return []
    preview = desk.recent(planning.read_preview, source.field, source.copy_set, plan.layer)
    for example in preview.examples:
        if source.field != "artwork":
            live, new = marking.compared(example.live, example.new)
            draw(head(example.title), side_by_side(("Live", live), ("New", new)))
            continue
        draw(head(example.title))
        with st.container(horizontal=True):
            if example.live_is_ours:
                pictures.stored(example.live, "Live")
            else:
                pictures.own(example.product_id, "Live")
            pictures.stored(example.new, "New")
    return preview.conflicts
