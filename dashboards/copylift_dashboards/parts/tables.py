"""Tables, each of which downloads with its figures unrounded."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st
from markupsafe import Markup

from copylift.desk.downloads import as_csv
from copylift_dashboards.parts import figures
from copylift_dashboards.parts.blocks import draw, joined

Rows = Sequence[Mapping[str, Any]]
Forms = Mapping[str, Callable[[Any], str]]
SHORT, LONGEST = 24, 300
FITTING = 3
"""Columns on a phone. A table with more shows each row as a list."""


def table(name: str, rows: Rows, forms: Forms | None = None, paged: bool = False) -> None:
    """The rows pass through a route that checks no sign-in, so they may hold nothing of a visitor."""
    if rows:
        draw(
            Markup('<div class="{}">{}</div>').format("stacks" * (len(rows[0]) > FITTING), grid(rows, forms))
        )
        download(name, rows, paged)


def download(name: str, rows: Rows, paged: bool = False) -> None:
    offer("Download this page" if paged else "Download CSV", partial(as_csv, rows), f"{name}.csv")


def offer(label: str, content: Callable[[], bytes | str], file_name: str, kind: Any = "tertiary") -> None:
    """The file is made, and gets its address, only when somebody clicks."""
    key = f"download {file_name}"
    st.download_button(
        label, content, file_name, key=key, on_click="ignore", type=kind, icon=":material/download:"
    )


def grid(rows: Rows, forms: Forms | None = None, longest: int = LONGEST) -> Markup:
    numbers = {name for name in rows[0] if any(type(row[name]) in (int, float) for row in rows)}

    def cell(name: str, value: Any) -> Markup:
        form = (forms or {}).get(name, figures.count if name in numbers else str)
        shown = figures.NONE if value is None else form(value)
        kind = "number" if name in numbers else "short" if len(shown) <= SHORT else "long"
        return Markup('<td class="{}" data-name="{}">{}</td>').format(
            kind, name, shown if len(shown) <= longest else f"{shown[:longest]}…"
        )

    heads = (Markup('<th class="{}">{}</th>').format("number" * (name in numbers), name) for name in rows[0])
    lines = [joined(heads), *(joined(cell(name, row[name]) for name in rows[0]) for row in rows)]
    return Markup('<div class="scrolls" tabindex="0"><table>{}</table></div>').format(
        joined(map(Markup("<tr>{}</tr>").format, lines))
    )
