"""Buttons that change something, and how their failures are told.

An action runs as its button's callback, so it holds what the person saw, and not what a newer drawing would
read. Each drawing of a button has one token until it is pressed, and the library takes a token once.
"""

import logging
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from copylift.access.people import Role
from copylift.desk.recent import StillReadingError
from copylift.desk.session import Desk
from copylift.errors import CopyliftError, RepeatedError
from copylift.store.database import is_outage
from copylift_dashboards.parts import state
from copylift_dashboards.parts.blocks import draw, literal, text
from copylift_dashboards.parts.figures import in_page_terms

Action = Callable[[Desk], object]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Done:
    """What an action may return: words for the person, and perhaps a page to go on to."""

    words: str
    page: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)


@dataclass
class _Notes:
    tokens: defaultdict[str, str] = field(default_factory=lambda: defaultdict(lambda: uuid.uuid4().hex))
    done: Done | None = None
    refusal: str | None = None


def _notes() -> _Notes:
    notes: _Notes = st.session_state.setdefault("notes", _Notes())
    return notes


def button(
    label: str, action: Action, *, key: str = "", needed: Role = "editor", done: str = "", **look: Any
) -> None:
    st.button(label, **_wiring(f"{label} {key}", action, needed, done, look))


def submit(
    label: str, action: Action, *, key: str = "", needed: Role = "editor", done: str = "", **look: Any
) -> None:
    """For a form. The action reads its fields with `typed`."""
    st.form_submit_button(label, **_wiring(f"{label} {key}", action, needed, done, look))


def typed(key: str) -> Any:
    return st.session_state[key]


def confirm(
    label: str,
    question: str,
    action: Action,
    *,
    key: str = "",
    needed: Role = "editor",
    done: str = "",
    **look: Any,
) -> None:
    yes = f"Yes, {label[0].lower()}{label[1:]}"
    with opening(label, f"{yes} {key}", needed, **look):
        draw(text(question))
        button(yes, action, key=key, needed=needed, done=done, type="primary")


def opening(label: str, closed_by: str, needed: Role = "editor", **look: Any) -> Any:
    """A panel that closes when the button of that label and key is pressed."""
    allowed = state.current().may(needed)
    return st.popover(label, key=f"panel {_notes().tokens[closed_by]}", disabled=not allowed, **look)


def _wiring(name: str, action: Action, needed: Role, done: str, look: dict[str, Any]) -> dict[str, Any]:
    desk, notes = state.current(), _notes()
    token = notes.tokens[name]

    def press() -> None:
        # Streamlit may stop a script at any call into it, so none comes between the action and its note.
        try:
            outcome = action(replace(desk, token=token))
            notes.done = outcome if isinstance(outcome, Done) else Done(done) if done else None
        except RepeatedError as error:
            notes.done = notes.done or Done(str(error))
        except Exception as error:
            notes.refusal = _sentence(error)
        if notes.tokens[name] == token:
            del notes.tokens[name]

    if not desk.may(needed):
        look |= {
            "disabled": True,
            "help": "The demo is only for looking." if desk.is_demo else f"For {needed}s.",
        }
    return {"key": token, "on_click": press, **look}


def move_on() -> None:
    notes = _notes()
    if (done := notes.done) and done.page:
        notes.done = Done(done.words)
        st.switch_page(f"screens/{done.page}.py", query_params=dict(done.parameters))


def tell() -> None:
    notes = _notes()
    if notes.done:
        st.toast(literal(notes.done.words), icon=":material/check:")
        notes.done = None
    if notes.refusal:
        with st.container(key="refusal"):
            st.error(literal(notes.refusal), icon=":material/error:")
        notes.refusal = None


def fail(message: str) -> None:
    st.error(literal(in_page_terms(message)), icon=":material/error:")


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except StillReadingError as error:
        draw(text(str(error)))
    except Exception as error:
        fail(_sentence(error))


def _sentence(error: Exception) -> str:
    if isinstance(error, CopyliftError):
        return in_page_terms(str(error))
    _log.error("A page failed", exc_info=error)
    if is_outage(error):
        return "The database does not answer. Unfinished work was rolled back: try again in a moment."
    return "Something went wrong in copylift. Try again; the dashboard's log has the details."
