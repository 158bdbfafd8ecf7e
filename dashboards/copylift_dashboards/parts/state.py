"""What a browser tab remembers between drawings."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from copylift.desk.session import Desk


def arrive(desk: Desk, page: str) -> None:
    st.session_state["desk"] = desk
    if st.session_state.get("place") != (place := (page, desk.is_demo)):
        st.session_state["place"], st.session_state["here"] = place, {}


def current() -> Desk:
    desk: Desk = st.session_state["desk"]
    return desk


def here() -> dict[str, Any]:
    """Forgotten on leaving the page."""
    kept: dict[str, Any] = st.session_state["here"]
    return kept


def link(label: str, page: str, icon: str | None = "arrow_forward", **parameters: str) -> None:
    st.page_link(
        f"screens/{page}.py",
        label=f":blue[{label}]",
        icon=icon and f":material/{icon}:",
        icon_position="right" if icon == "arrow_forward" else "left",
        query_params=parameters,
    )


def tabs(names: Sequence[str]) -> tuple[str, Any]:
    """The open one, which the address names, and its container. The others are not drawn."""
    asked = st.query_params.get("view", "")
    chosen = asked if asked in names else names[0]
    key = f"view {chosen}"

    def follow() -> None:
        st.query_params["view"] = st.session_state[key]

    return chosen, st.tabs(names, default=chosen, key=key, on_change=follow)[names.index(chosen)]


class Pager:
    """Pages by key: each begins after the last row of the one before."""

    def __init__(self, listing: object) -> None:
        self._starts: list[Any] = here().setdefault(f"pages of {listing!r}", [None])

    @property
    def after(self) -> Any:
        return self._starts[-1]

    def draw(self, following: Any) -> None:
        starts, shown = self._starts, [*self._starts]
        if following is None and len(shown) == 1:
            return

        def turn(to: list[Any]) -> None:
            starts[:] = to

        with st.container(horizontal=True):
            st.button("Previous", on_click=turn, args=(shown[:-1],), disabled=len(shown) == 1)
            st.button("Next", on_click=turn, args=([*shown, following],), disabled=following is None)
