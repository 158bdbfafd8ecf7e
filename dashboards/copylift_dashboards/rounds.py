"""The Rounds page: did the new copy sell more?"""

from collections.abc import Sequence

import altair as alt
import streamlit as st

from copylift.loop.history import RoundSummary
from copylift.simulation.demo_record import DemoResult, DemoRound
from copylift_dashboards import loaders

OWN, DEMO = "Your shop", "Demo"
MEASURED, TRUE = "Measured, with its 95% interval", "True (simulated)"


def show() -> None:
    st.title("Rounds")
    own, demo = loaders.own_rounds(), loaders.demo_result()
    if demo and (not own or st.radio("Show", [OWN, DEMO], horizontal=True) == DEMO):
        _show_demo(demo)
    elif own:
        _show_rounds(own)
    else:
        st.info(
            "No round has begun. Run `copylift demo` to see one, or `copylift loop run` on your own catalog."
        )


def _show_demo(demo: DemoResult) -> None:
    st.info("This is the demo. Its shoppers are simulated, so the true lift is known.")
    st.metric(
        f"True lift of the live copy over the first, after {demo.traffic:,} simulated visits",
        f"{demo.true_lift:+.1%}",
    )
    _show_rounds(demo.rounds)


def _show_rounds(rounds: Sequence[RoundSummary]) -> None:
    if any(past.interval for past in rounds):
        st.altair_chart(_lift_chart(rounds), width="stretch")
    for past in rounds:
        with st.container(border=True):
            _show_round(past)


def _show_round(past: RoundSummary) -> None:
    st.subheader(f"Round {past.round}: {past.outcome or f'open, at the {past.next_step} step'}")
    if past.verdict:
        st.text(past.verdict)
    if past.failed_checks:
        st.text(" ".join(["Its selection was refused, and so not tested.", *past.failed_checks]))
    figures = {
        "Estimated lift" if past.failed_checks else "Measured lift": None
        if past.lift is None
        else f"{past.lift:+.1%}",
        "95% interval": past.interval and "{:+.1%} to {:+.1%}".format(*past.interval),
        "Visitors in the test": past.visitors and f"{past.visitors:,}",
        "Drafts fit to show": None if past.available_rate is None else f"{past.available_rate:.1%}",
    }
    if isinstance(past, DemoRound):
        figures["True lift"] = None if past.true_lift is None else f"{past.true_lift:+.1%}"
        figures["Simulated visits"] = f"{past.traffic:,}"
    with st.container(horizontal=True, gap="medium"):
        for label, value in figures.items():
            if value:
                st.metric(label, value, width="content")
    if past.examples:
        rows = [("Product", "Before", "After"), *((c.title, c.before, c.after) for c in past.examples)]
        for number, row in enumerate(rows):
            for column, cell in zip(st.columns([1, 2, 2]), row, strict=True):
                # A shop's words go through `text`, which reads no Markdown.
                (column.text if number else column.caption)(cell)


def _lift_chart(rounds: Sequence[RoundSummary]) -> alt.LayerChart | alt.FacetChart:
    points: list[dict[str, object]] = []
    for past in rounds:
        name = f"Round {past.round}"
        if past.interval:
            low, high = past.interval
            points.append({"round": name, "kind": MEASURED, "lift": past.lift, "low": low, "high": high})
        if isinstance(past, DemoRound) and past.true_lift is not None:
            points.append({"round": name, "kind": TRUE, "lift": past.true_lift})
    base = alt.Chart({"values": points}).encode(
        y=alt.Y("round:N", title=None, sort=None),
        color=alt.Color("kind:N", title=None, legend=alt.Legend(orient="top", labelLimit=0)),
    )
    axis = alt.Axis(format="+.1~%", tickCount=8, title="Lift in sales for each view")
    return alt.layer(
        base.mark_rule(strokeWidth=3).encode(x=alt.X("low:Q", axis=axis), x2="high:Q"),
        base.mark_point(filled=True, size=140, opacity=1).encode(
            x="lift:Q", shape=alt.Shape("kind:N", legend=None), tooltip=alt.Tooltip("lift:Q", format="+.1%")
        ),
        alt.Chart().mark_rule(color="gray").encode(x=alt.datum(0)),
    ).properties(height=130 + 45 * len(rounds))
