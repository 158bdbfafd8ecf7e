"""The pages' building blocks. `Markup.format` escapes all that it is given, so shop text stays text."""

import re
from collections.abc import Iterable
from typing import Literal

import streamlit as st
from markupsafe import Markup

Tone = Literal["good", "bad", "plain"]
SIGNS: dict[Tone, str] = {"good": "✓", "bad": "!", "plain": "·"}


def draw(*blocks: Markup) -> None:
    st.html(Markup('<div class="cl">{}</div>').format(joined(blocks)))


def joined(parts: Iterable[str]) -> Markup:
    return Markup().join(parts)


def answer(headline: str, more: str = "", tone: Tone = "plain") -> Markup:
    """What a page says first."""
    return Markup('<div class="answer {}"><b>{}</b>{}</div>').format(
        tone, headline, text(more) if more else ""
    )


def text(words: str) -> Markup:
    return Markup("<p>{}</p>").format(words)


def quiet(words: str) -> Markup:
    return Markup('<p class="quiet">{}</p>').format(words)


def tag(words: str, tone: Tone = "plain") -> Markup:
    return Markup('<span class="tag {}">{}</span>').format(tone, words)


def head(name: str, *tags: Markup) -> Markup:
    return Markup('<div class="head"><b>{}</b>{}</div>').format(name, joined(tags))


def tiles(figures: Iterable[tuple[str, str, str]]) -> Markup:
    """Each a label, a figure and a note."""
    tile = Markup('<div class="tile"><small>{}</small><b>{}</b><small>{}</small></div>')
    return Markup('<div class="tiles">{}</div>').format(joined(tile.format(*figure) for figure in figures))


def checks(findings: Iterable[tuple[Tone, str]]) -> Markup:
    line = Markup('<div class="{}"><i>{}</i><span>{}</span></div>')
    lines = joined(line.format(tone, SIGNS[tone], words) for tone, words in findings)
    return Markup('<div class="checks">{}</div>').format(lines)


def meter(done: float, total: float) -> Markup:
    return Markup(
        '<div class="meter" role="progressbar" aria-valuenow="{0:.0f}">'
        '<div style="width:{0:.1f}%"></div></div>'
    ).format(100 * min(1, done / total) if total else 0)


def side_by_side(*sides: tuple[str, str]) -> Markup:
    """Each a label and a text."""
    side = Markup("<div><small>{}</small><p>{}</p></div>")
    return Markup('<div class="pair">{}</div>').format(joined(side.format(*each) for each in sides))


def section(title: str, explanation: str = "") -> None:
    """The title is Markdown, and so only for our own words."""
    st.header(title, anchor=False)
    if explanation:
        draw(quiet(explanation))


def literal(words: str) -> str:
    """For where Streamlit insists on Markdown.

    It finds links, emoji and arrows after it has removed the backslashes, so a joiner breaks those up.
    """
    broken = re.sub(
        r"(?i)(:|@|www|-(?=[->])|[<>](?=[-=]))(?=\S)", "\\1\N{WORD JOINER}", " ".join(words.split())
    )
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", broken)
