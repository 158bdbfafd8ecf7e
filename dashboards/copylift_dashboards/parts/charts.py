"""Charts, as plain Vega-Lite: building the same through Altair takes a tenth of a second each."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from copylift.desk.results import Step

BLUE, ORANGE, GREY = "#3b7fe8", "#d9731f", "#8791a3"  # each clear on both backgrounds
LIFT, RANGE = "Lift so far", "Likely range"
BOUNDARIES = {
    1: {"Wins above": "upper", "Loses below": "lower"},
    -1: {"Wins below": "lower", "Loses above": "upper"},
}
"""By whether the metric is better when higher."""
PERCENT = "+.1~%"

Spec = dict[str, Any]


def lift_over_time(steps: Sequence[Step], direction: int | None = None) -> None:
    """With its interval or, given the metric's direction, the boundaries at which that would leave zero."""
    boundaries = BOUNDARIES[direction] if direction else {}
    lines = {LIFT: "lift"} | boundaries
    rows = [vars(step) | {"day": step.day.isoformat()} for step in steps]
    # The first looks' bounds are so wide that they would flatten the rest.
    reach = 1.6 * max(abs(steps[-1].low), abs(steps[-1].high))
    reach = max(reach, *(1.1 * abs(step.lift) for step in steps))
    lowest = -reach if boundaries else max(-reach, 1.1 * min(0, *(step.low for step in steps)))
    up = {"type": "quantitative", "title": None, "scale": {"domain": [lowest, reach], "nice": False}}
    up |= {"axis": {"format": PERCENT, "tickCount": 5}}
    names = [*lines] if boundaries else [LIFT, RANGE]
    colours = {"domain": names, "range": [BLUE, GREY, ORANGE] if boundaries else [BLUE, "#a9c7f5"]}
    legend: Spec = {
        "orient": "top",
        "title": None,
        "symbolType": "stroke",
        "symbolStrokeWidth": 4,
        "symbolOpacity": 1,
    }

    def layer(name: str, mark: Spec, **encoding: Any) -> Spec:
        colour = {"datum": name, "scale": colours, "legend": legend}
        return {"mark": mark | {"clip": True}, "encoding": {"color": colour, **encoding}}

    tips = [{"field": "day", "type": "temporal", "timeUnit": "utcyearmonthdate", "title": "Day"}]
    tips += [{"field": name, "type": "quantitative", "format": PERCENT} for name in ("lift", "low", "high")]
    dashes = dict(zip(lines, ([1, 0], [6, 4], [2, 4]), strict=False))
    layers = [
        layer(
            name,
            {"type": "line", "strokeDash": dashes[name], "point": name == LIFT or len(steps) == 1},
            y=up | {"field": column},
            tooltip=tips,
        )
        for name, column in lines.items()
    ]
    if not boundaries:
        band = {"type": "area", "opacity": 0.4} if len(steps) > 1 else {"type": "rule", "strokeWidth": 8}
        layers.insert(0, layer(RANGE, band, y=up | {"field": "low"}, y2={"field": "high"}))
    across: Spec = {"field": "day", "type": "temporal", "title": None, "scale": {"type": "utc"}}
    across |= {"axis": {"format": "%e %b", "grid": False, "tickMinStep": 86_400_000, "tickCount": 5}}
    zero = {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": GREY},
        "encoding": {"y": {"datum": 0}},
    }
    _draw(rows, {"layer": [{"encoding": {"x": across}, "layer": layers}, zero]}, "Lift over time")


def against_diagonal(
    points: Sequence[Mapping[str, float]],
    across: tuple[str, str],
    up: tuple[str, str],
    form: str,
    *,
    line: bool,
) -> None:
    """Each axis is a column and its title. A line's diagonal joins its ends; that of dots is y = x."""
    ends = [points[0], points[-1]]
    if not line:
        values = [point[name] for point in points for name in (across[0], up[0])]
        ends = [{across[0]: end, up[0]: end} for end in (min(values), max(values))]
    encoding: Spec = {
        side: {"field": name, "type": "quantitative", "title": title, "scale": {"zero": False}}
        | {"axis": {"format": form, "tickCount": 5}}
        for side, (name, title) in {"x": across, "y": up}.items()
    }
    tips = [{"field": name, "title": title, "format": form} for name, title in (across, up)]
    mark = (
        {"type": "line", "point": {"color": BLUE}} if line else {"type": "circle", "size": 90, "opacity": 1}
    )
    layers = [
        {"data": {"values": ends}, "mark": {"type": "line", "color": GREY, "strokeDash": [6, 4]}},
        {"mark": mark | {"color": BLUE}, "encoding": {"tooltip": tips}},
    ]
    _draw(points, {"encoding": encoding, "layer": layers}, f"{up[1]} by {across[1].lower()}")


def _draw(rows: Sequence[Mapping[str, Any]], spec: Spec, description: str) -> None:
    # Rows below the top level stay JSON, where Streamlit would turn those at the top into a data frame.
    whole = {
        "layer": [spec | {"data": {"values": list(rows)}}],
        "usermeta": {"embedOptions": {"actions": False}},
    }
    st.vega_lite_chart(spec=whole, width="stretch", height=280, alt=description)
