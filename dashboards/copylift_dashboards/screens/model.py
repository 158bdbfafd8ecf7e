"""Model: can I trust the scores, and what sells here?"""

from collections.abc import Iterator, Mapping
from typing import Any

import streamlit as st

from copylift.desk import models, work
from copylift.desk.session import Desk
from copylift.store.models import Model
from copylift_dashboards.parts import actions, charts, figures, progress, spans, state, tables
from copylift_dashboards.parts.blocks import Tone, answer, checks, draw, quiet, section, tiles

Report = Mapping[str, Any]
WHOLE_SHOP = "The whole shop"
CALIBRATIONS = {
    "Against the product's average text": "effect_calibration",
    "For each view": "rpm_calibration",
}


def show(desk: Desk) -> None:
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.title("Can I trust the scores?", anchor=False, width="content")
        actions.button("Train on the latest sales", models.train)
    with st.container():
        progress.finished(work.latest(desk, "train_uplift"))
    if (model := models.read_uplift_model(desk)) is None:
        more = (
            "It learns which wording sells once your visitors have seen several texts of each product at "
            "random. A round of the loop arranges that, and trains it."
        )
        draw(answer("There is no model yet", more))
        state.link("Go to the loop", "loop")
        return
    draw(answer(*_verdict(model.report)))
    draw(tiles(_figures(model.report)))
    _what_sells(desk, model)
    _curves(model.report)
    section(
        "Causal checks", "Does showing a text with a higher score cause more sales, or only go with them?"
    )
    draw(checks(_checks(model.report)))


def _causal(report: Report) -> list[Report]:
    return list((report.get("causal_check") or {}).get("checks", []))


def _verdict(report: Report) -> tuple[str, str, Tone]:
    if not report["better_than_chance"]:
        more = (
            "On products that it had not seen, it did no better than chance. It needs more sales, or "
            "texts that differ more."
        )
        return "No, not yet", more, "bad"
    if report["observational"]:
        more = "No texts were shown at random, so a good product or a good week can pass for a good text."
        return "Only as ideas for a test", more, "plain"
    if failed := models.failed_checks(report):
        return "No: a causal check failed", f"See below: {', '.join(failed)}.", "bad"
    more = "Copy still ships only after a test."
    if report["top_lift"] is not None:
        more = (
            f"On products that it had never seen, its top text sold {figures.change(report['top_lift'])} "
            f"against the product's average one. {more}"
        )
    return "Yes: it picks texts that sell more", more, "good"


def _figures(report: Report) -> list[tuple[str, str, str]]:
    ends = report["top_lift_interval"]
    return [
        (
            "Its top text sells",
            figures.change(report["top_lift"]),
            f"likely {figures.between(ends)}" if ends else "",
        ),
        ("Pairs in the right order", figures.share(report["pairs_in_order"]), "a coin gets 50%"),
        (
            "Sales that it learnt from",
            f"{report['sales']:,}",
            f"{report['texts']:,} texts, {report['views']:,} views",
        ),
    ]


def _what_sells(desk: Desk, model: Model) -> None:
    section(
        "What sells here",
        "The change in sales that goes with each property of a text, the others being equal.",
    )
    found = {name or WHOLE_SHOP: rows for name, rows in models.read_properties(desk, model).items()}
    if not found:
        draw(quiet("Too few products have texts that differ in any property."))
        return
    category = st.selectbox("In", list(found), width=300) if len(found) > 1 else next(iter(found))
    rows = [
        spans.Span(
            row["property"][0].upper() + row["property"][1:],
            figures.counted(row["products"], "product"),
            row["uplift"],
            (row["low"], row["high"]),
            spans.tone_of((row["low"], row["high"])),
        )
        for row in found[category]
    ]
    draw(spans.plot(rows))
    spans.download("properties", rows)


def _curves(report: Report) -> None:
    gain, calibration = st.columns(2, gap="large")
    if points := report["gain_curve"]:
        with gain:
            section(
                "Gain curve",
                "Products get their top text, the most promising first. Above the dashes is good.",
            )
            charts.against_diagonal(
                points, ("share", "Share of products"), ("lift", "Lift in sales"), ".1~%", line=True
            )
            tables.download("gain curve", points)
    if not (bands := {name: report[key] for name, key in CALIBRATIONS.items() if report[key]}):
        return
    with calibration:
        section(
            "Calibration", "Each dot is a tenth of the texts. On the dashes, the model foretold their sales."
        )
        chart = st.container()
        chosen = st.selectbox("Of", list(bands), label_visibility="collapsed")
        with chart:
            charts.against_diagonal(
                bands[chosen], ("predicted", "Foretold"), ("observed", "Observed"), ".3~f", line=False
            )
        tables.download("calibration", bands[chosen])


def _checks(report: Report) -> Iterator[tuple[Tone, str]]:
    if report["observational"]:
        yield "bad", "The texts were not shown at random."
    else:
        yield "good", "The texts were shown at random."
    for check in _causal(report):
        yield "good" if check["passed"] else "bad", f"{check['name'].capitalize()}: {check['finding']}"
    if not _causal(report):
        yield "plain", "This model was trained without the further checks."


if __name__ == "__main__":
    show(state.current())
