"""The shop's basics, its metrics, and its rules for copy.

A form's fields are keyed by what it was drawn from. So somebody else's change replaces them, and a form that
was sent in the meantime is refused.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from copylift.desk import shop, work
from copylift.desk.session import Desk
from copylift.experiments.metrics import BUILT_IN, Metric, event_total
from copylift_dashboards.parts import actions, figures, progress, tables
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import checks, draw, quiet, section
from copylift_dashboards.screens.uploading import ZONES

MEASURES = {
    "The share of visitors who had it": ("count", True),
    "How many each visitor had": ("count", False),
    "Its amount for each visitor": ("amount", False),
}
LISTS = {
    "banned": "No text may say",
    "required": "Every description must say",
    "proven": "True of every product, so any text may say",
}
LIMITS = {
    "fewest_words": "Fewest words",
    "most_characters": "Most characters",
    "title_width": "Width of a short title",
}


def basics(desk: Desk) -> None:
    seen, key = desk.shop, f"shop {hash(desk.shop)}"

    def save(desk: Desk) -> None:
        shop.configure(
            desk, seen, typed(f"{key} zone"), typed(f"{key} currency").strip(), typed(f"{key} days")
        )

    with st.form("shop", border=False):
        with st.grid(3):
            st.selectbox(
                "Time zone",
                ZONES,
                ZONES.index(seen.zone) if seen.time_zone else None,
                placeholder="Not set: days are in UTC",
                key=f"{key} zone",
            )
            st.text_input(
                "Currency", seen.currency or "", max_chars=3, placeholder="USD", key=f"{key} currency"
            )
            st.number_input(
                "Days from a view to its sale, at most", 1, 90, seen.attribution_days, key=f"{key} days"
            )
        actions.submit("Save", save, needed="admin", done="Saved.", type="primary")
    progress.finished(work.latest(desk, "configure_shop"))
    section("Exchange rates", "Orders in a currency without a rate add no revenue.")
    rows = [
        {"Currency": one["currency"], "Worth in yours": float(one["rate"])} for one in shop.read_rates(desk)
    ]
    tables.table("rates", rows, {"Worth in yours": "{:g}".format})
    with actions.opening("Add a rate", "Save the rate ", "admin"), st.form("rate", border=False):
        st.text_input("Its code", max_chars=3, placeholder="EUR", key="rate currency")
        st.number_input("One of it, in your currency", 0.0, value=1.0, format="%g", key="rate worth")
        actions.submit(
            "Save the rate",
            lambda desk: shop.set_rate(desk, typed("rate currency"), typed("rate worth")),
            needed="admin",
        )
    section("Emergency switch")
    on = shop.read_choices(desk).original_only
    standing = (
        "It is on: everybody sees the shop's own copy."
        if on
        else "It is off: visitors see live copy and tests."
    )
    draw(checks([("bad" if on else "good", standing)]))
    actions.confirm(
        "Turn it off" if on else "Show only the shop's own copy",
        "Live copy and tests are shown again."
        if on
        else "At once, on every page. Running tests are diluted meanwhile.",
        partial(shop.show_original_only, on=not on),
    )


def _meaning(metric: Metric) -> str:
    def words(total: str) -> str:
        measure, event = event_total(total)
        if ":" not in total:
            return {"units": "units sold"}.get(total, total.replace("_", " "))
        return f"“{event}” events" if measure == "count" else f"the {measure} of “{event}” events"

    if metric.any:
        return f"The share of visitors with any {words(metric.total)}"
    return f"All {words(metric.total)}, divided by {words(metric.per) if metric.per else 'visitors'}"


def metrics(desk: Desk) -> None:
    own = shop.read_choices(desk).metrics
    draw(quiet("A new test can be decided, or guarded, by any of these."))
    rows = [
        {"Metric": figures.metric_label(name), "What it is": _meaning(metric), "Better": metric.better}
        for name, metric in (BUILT_IN | own).items()
    ]
    tables.table("metrics", rows)

    def add(desk: Desk) -> None:
        measure, is_share = MEASURES[typed("metric measure")]
        total = f"{measure}:{typed('metric event').strip()}"
        shop.add_metric(desk, typed("metric name"), total=total, any=is_share, better=typed("metric better"))

    with st.container(horizontal=True):
        with (
            actions.opening("New metric", "Add the metric ", type="primary"),
            st.form("metric", border=False),
        ):
            st.text_input("Name", key="metric name", placeholder="Wishlisted")
            st.text_input("Event that your shop sends", key="metric event", placeholder="add_to_wishlist")
            st.selectbox("Measure", list(MEASURES), key="metric measure")
            st.selectbox("Better when", ["higher", "lower"], key="metric better")
            actions.submit("Add the metric", add, type="primary")
        if own:
            with actions.opening("Remove a metric", "Remove it "), st.form("no metric", border=False):
                st.selectbox("Metric", list(own), key="metric removed")
                actions.submit("Remove it", lambda desk: shop.remove_metric(desk, typed("metric removed")))


def rules(desk: Desk) -> None:
    choices = shop.read_choices(desk)
    seen, key = choices.policy, f"rules {hash(choices.policy)}"

    def save(desk: Desk) -> None:
        lists: dict[str, Any] = {
            name: [line for line in typed(f"{key} {name}").splitlines() if line.strip()] for name in LISTS
        }
        shop.change_rules(
            desk, seen, replace(seen, **lists, **{name: typed(f"{key} {name}") for name in LIMITS})
        )

    draw(
        quiet(
            "Every text is checked against its product: numbers, materials, colours, claims, and the care "
            "and safety notes that it must keep. Add your own rules, a phrase to a line. Texts that break "
            "them are withdrawn, live ones too."
        )
    )
    with st.form("rules", border=False):
        with st.grid(3, vertical_alignment="bottom"):
            for name, label in LISTS.items():
                st.text_area(label, "\n".join(getattr(seen, name)), key=f"{key} {name}")
            for name, label in LIMITS.items():
                st.number_input(label, 1, value=getattr(seen, name), key=f"{key} {name}")
        actions.submit("Save the rules", save, type="primary")
    if progress.finished(job := work.latest(desk, "change_rules")) and job:
        draw(
            quiet(
                "The last change withdrew {withdrawn:,} texts, and brought {reinstated:,} back.".format(
                    **job.result
                )
            )
        )
    section("Approval")
    on = choices.automatic_approval
    draw(
        checks([("plain", "Texts that pass are approved unread." if on else "A person approves every text.")])
    )
    actions.confirm(
        "Let a person approve" if on else "Approve automatically",
        "New texts will wait for review."
        if on
        else "Every text that passes, and all that wait now, will be approved unread.",
        partial(shop.approve_automatically, on=not on),
        needed="admin",
    )
