"""What surrounds every page: sign-in, the choice of shop, and the standing notices."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path

import streamlit as st

from copylift.desk import work
from copylift.desk.session import Desk, open_desk
from copylift.errors import ForbiddenError
from copylift.settings import Settings, read_settings
from copylift.simulation.demo_record import demo_settings, has_demo
from copylift.store.workspace import Workspace, open_workspace
from copylift_dashboards.parts import figures
from copylift_dashboards.parts.blocks import answer, draw, quiet

STYLE, LOGO, ICON = (
    Path(__file__).with_name(name).read_text() for name in ("style.css", "logo.svg", "icon.svg")
)
OWN, DEMO = "Your shop", "Demo"
NO_WORKER = (
    "**No worker is running**, so imports, writing, exports and schedules wait. "
    "Whoever runs copylift can start one with `copylift worker`, or everything with `copylift up`."
)


def dress() -> None:
    # A Material icon in the tab would be fetched from Google.
    st.set_page_config(page_title="copylift", page_icon=ICON, layout="wide", initial_sidebar_state=230)
    st.html(f"<style>{STYLE}</style>")
    st.logo(LOGO, size="large")


@st.cache_resource(show_spinner=False, on_release=lambda held: held[1].close())
def _opened(demo: bool) -> tuple[Workspace, ExitStack]:
    settings = demo_settings(settings_in_force()) if demo else settings_in_force()
    stack = ExitStack()
    return stack.enter_context(open_workspace(settings)), stack


@cache
def settings_in_force() -> Settings:
    """Read once, or an edit of the file could turn sign-in off under a server that others can reach."""
    return read_settings()


def enter() -> Desk | None:
    """None until the person has signed in."""
    settings, email = settings_in_force(), None
    if settings.oidc_issuer:
        if not st.user.get("is_logged_in"):
            draw(answer("Sign in to copylift", "Use the account that your admin has added."))
            st.button("Sign in", on_click=st.login, type="primary")
            return None
        email = str(st.user.get("email") or "")
        with st.sidebar:
            draw(quiet(email))
            st.button("Sign out", on_click=st.logout)
        if not email or str(st.user.get("email_verified")).lower() == "false":
            raise ForbiddenError("Your sign-in provider gave no verified email address. Verify yours there.")
    own = _opened(demo=False)[0]
    desk = open_desk(own, email)
    if has_demo(settings) and _wants_demo():
        return open_desk(own, email, _opened(demo=True)[0])
    return desk


def _wants_demo() -> bool:
    if st.query_params.get("shop") == "demo":
        st.session_state["shop"] = DEMO
    st.session_state.setdefault("shop", OWN)
    chosen = st.sidebar.segmented_control(
        "Shop", [OWN, DEMO], key="shop", required=True, on_change=st.query_params.clear, width="stretch"
    )
    if chosen == DEMO:
        st.query_params["shop"] = "demo"  # so that a reload stays in the demo
    return chosen == DEMO


def surround(desk: Desk) -> None:
    with st.container():  # always there, so that a notice that comes or goes moves no widget's place
        if desk.is_demo:
            st.info(
                "**Simulated data.** This is the demo: its shoppers are made up.", icon=":material/science:"
            )
        elif desk.simulated:
            st.info("**Simulated data.** Events in this workspace are made up.", icon=":material/science:")
        if not desk.is_demo and not work.has_worker(desk):
            st.warning(NO_WORKER, icon=":material/engineering:")
    if not desk.is_demo and desk.role == "viewer":
        with st.sidebar:
            draw(quiet("As a viewer you can look, but change nothing."))


def await_figures(desk: Desk) -> None:
    """Where the page drew figures from memory, say so, and draw it again when the new ones are in."""
    if not desk.recall.awaited:
        return
    words = "Updating."
    if desk.recall.oldest:
        words += f" Some figures are from {figures.moment(desk.recall.oldest, desk.shop.zone)}."

    @st.fragment(run_every=0.5)
    def wait() -> None:
        if all(reading.done() for reading in desk.recall.awaited):
            st.rerun()
        with st.container(key="updating"):
            draw(quiet(words))

    wait()
