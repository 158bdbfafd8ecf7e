import html
import re
from importlib.resources import files

import pytest
import streamlit as st
from sqlalchemy import make_url
from streamlit.testing.v1 import AppTest

from benchmarks.dashboard_shop import fill
from copylift.access.people import set_role
from copylift.desk import recent
from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from copylift.tasks.running import run_queued
from copylift_dashboards.parts import frame

PAGES = ("overview", "experiments", "result", "review", "products", "model", "loop", "data")
VIEWS = [
    *((page, {}) for page in PAGES),
    ("experiments", {"view": "New test"}),
    ("review", {"view": "By sample"}),
    *(("loop", {"view": view}) for view in ("Jobs", "Notices", "Schedules", "Models", "Earlier copy")),
    *(
        ("data", {"view": view})
        for view in (
            "Export",
            "Script and keys",
            "Events",
            "Shop",
            "Metrics",
            "Checks",
            "People",
            "Audit log",
        )
    ),
]
SIGN_IN = {"oidc_issuer": "http://127.0.0.1/never-called", "admins": ["admin@shop.example"]}


class Tab:
    """The dashboard in one person's browser tab."""

    def __init__(self, email=None, **claims):
        self.app = AppTest.from_file(str(files("copylift_dashboards") / "app.py"), default_timeout=120)
        self.app.user = {"is_logged_in": True, "email": email, **claims} if email else {}
        self.app.run()

    def open(self, page, **parameters):
        self.app.switch_page(f"screens/{page}.py")
        self.app.query_params = parameters
        return self.run()

    def run(self):
        self.app.run()
        assert not self.app.exception
        return self

    def widget(self, label, kind="button", place=0):
        return [one for one in getattr(self.app, kind) if one.label == label][place]

    def click(self, label, place=0):
        self.widget(label, place=place).click()
        return self.run()

    def fill(self, kind, label, value, place=0):
        self.widget(label, kind, place).set_value(value)
        return self

    @property
    def html(self):
        return "".join(one.proto.body for one in self.app.get("html") if "<style>" not in one.proto.body)

    @property
    def text(self):
        spaced = re.sub(r"<[^>]+>", " ", re.sub(r"</?(ins|del|mark)>", "", self.html))
        return " ".join(html.unescape(spaced).split())

    @property
    def errors(self):
        return [unescaped(one.value) for one in self.app.error]

    @property
    def warnings(self):
        return [unescaped(one.value) for one in self.app.warning]


def unescaped(markdown):
    return re.sub(r"\\(.)|\N{WORD JOINER}", r"\1", markdown)


@pytest.fixture
def showing(monkeypatch):
    """Points the dashboard at a workspace. It always waits for new figures, however busy the machine."""

    def show(workspace, **settings):
        st.cache_resource.clear()
        chosen = workspace.settings.model_copy(update=settings)
        monkeypatch.setattr(frame, "settings_in_force", lambda: chosen)
        return workspace

    for name in ("PATIENCE_SECONDS", "FIRST_PATIENCE_SECONDS"):
        monkeypatch.setattr(recent, name, 120)
    yield show
    st.cache_resource.clear()


@pytest.fixture
def empty(workspace, showing):
    return showing(workspace)


@pytest.fixture(scope="session")
def filled(server, tmp_path_factory):
    with server.workspace(tmp_path_factory.mktemp("filled")) as workspace:
        fill(workspace, products=30, events=60_000, lift=0.6)
        with workspace.engine.begin() as connection:
            for role in ("viewer", "editor"):
                set_role(connection, workspace.settings, f"{role}@shop.example", role)
        workspace.engine.dispose()
        yield workspace.settings


@pytest.fixture
def full(server, filled, showing, tmp_path):
    """A copy of its own for each test."""
    (tmp_path / "models").symlink_to(filled.home / "models")
    with (
        server.database(template=make_url(filled.database_url.get_secret_value()).database) as url,
        open_workspace(Settings(home=tmp_path, database_url=url)) as workspace,
    ):
        yield showing(workspace)
        st.cache_resource.clear()


def work_off(workspace):
    jobs = run_queued(workspace)
    assert [job.error for job in jobs if job.state != "done"] == []
    return jobs


def reading(workspace, read, *arguments):
    with workspace.engine.connect() as connection:
        return read(connection, *arguments)
