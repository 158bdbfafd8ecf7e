"""Interval plots: a row for each estimate, around a line at no change."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from copylift_dashboards.parts import figures, tables
from copylift_dashboards.parts.blocks import Tone, joined

REACHES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1)
WORDS: dict[Tone, str] = {"good": "▲ better", "bad": "▼ worse", "plain": "unclear"}


@dataclass(frozen=True)
class Span:
    label: str
    note: str
    lift: float | None
    ends: tuple[float, float] | None
    tone: Tone


def tone_of(ends: tuple[float, float] | None) -> Tone:
    return "plain" if ends is None or ends[0] <= 0 <= ends[1] else "good" if ends[0] > 0 else "bad"


def plot(spans: Sequence[Span]) -> Markup:
    widest = max((abs(end) for span in spans for end in span.ends or ()), default=0)
    reach = next((reach for reach in REACHES if reach >= widest), REACHES[-1])
    scale = Markup(
        '<div class="span scale"><span></span><div class="ends quiet"><span>{}</span><span>no change</span>'
        "<span>{}</span></div></div>"
    ).format(f"−{reach:.0%}", f"+{reach:.0%}")
    return Markup('<div class="spans">{}{}</div>').format(joined(_row(span, reach) for span in spans), scale)


def _row(span: Span, reach: float) -> Markup:
    marks, figure = Markup(), Markup("<small>not enough data</small>")
    if span.lift is not None and span.ends:
        low, middle, high = (
            50 + 50 * max(-1, min(1, lift / reach)) for lift in (span.ends[0], span.lift, span.ends[1])
        )
        marks = Markup(
            '<div class="range" style="left:{:.1f}%;width:{:.1f}%"></div>'
            '<div class="point" style="left:{:.1f}%"></div>'
        ).format(low, high - low, middle)
        marks += Markup('<div class="more low">&lsaquo;</div>') * (span.ends[0] < -reach)
        marks += Markup('<div class="more high">&rsaquo;</div>') * (span.ends[1] > reach)
        figure = Markup('<b>{}</b> <span class="toned">{}</span><small>{}</small>').format(
            figures.change(span.lift), WORDS[span.tone], figures.between(span.ends)
        )
    return Markup(
        '<div class="span {}"><div><b>{}</b><small>{}</small></div>'
        '<div class="track" aria-hidden="true"><div class="zero"></div>{}</div>'
        '<div class="figure">{}</div></div>'
    ).format(span.tone, span.label, span.note, marks, figure)


def download(name: str, spans: Sequence[Span]) -> None:
    ends = [span.ends or (None, None) for span in spans]
    rows = [
        {"name": span.label, "note": span.note, "lift": span.lift, "low": low, "high": high}
        for span, (low, high) in zip(spans, ends, strict=True)
    ]
    tables.download(name, rows)
