"""Roles, repeats and remembered figures, as the library enforces them."""

import inspect
import pkgutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from unittest.mock import MagicMock

import pytest
import sqlalchemy as sa

import copylift.desk
from copylift.access import audit
from copylift.access.people import role_of, set_role
from copylift.checks.policy import Policy
from copylift.desk import models, recent, shop
from copylift.desk.downloads import as_csv
from copylift.desk.recent import Recall
from copylift.desk.session import open_desk
from copylift.errors import ConflictError, ForbiddenError, InputError, RepeatedError
from copylift.store.schema.jobs import jobs

FOR_ADMINS = {
    *("loop.restore_copy", "loop.ship_automatically", "shop.approve_automatically", "shop.configure"),
    *("shop.create_key", "shop.read_audit_log", "shop.read_people", "shop.revoke_key", "shop.set_rate"),
    *("shop.set_role", "uploads.undo"),
}
OPEN_TO_VIEWERS = {
    *("experiments.find_tests", "loop.ships_automatically", "pictures.photograph", "pictures.stored"),
    *(
        "planning.ask_traffic",
        "planning.sized",
        "products.ask_scores",
        "products.check_text",
        "products.search",
    ),
    *(
        "uploads.exported_file",
        "uploads.recognise",
        "work.ask",
        "work.follow",
        "work.has_worker",
        "work.latest",
    ),
}


def guarded():
    """Every function that takes a desk, so that a new one cannot go unchecked."""
    for module in pkgutil.iter_modules(copylift.desk.__path__):
        loaded = import_module(f"copylift.desk.{module.name}")
        for name, function in inspect.getmembers(loaded, inspect.isfunction):
            parameters, whole = inspect.signature(function).parameters, f"{module.name}.{name}"
            if function.__module__ != loaded.__name__ or "desk" not in parameters or name[0] == "_":
                continue
            is_open = whole in OPEN_TO_VIEWERS or (name.startswith("read_") and whole not in FOR_ADMINS)
            if not is_open and "connection" not in parameters:  # those are steps within an action
                yield whole, function


def attempt(function, desk):
    known = {"desk": desk, "action": "approve", "new": Policy(), "kind": "write", "upload": MagicMock()}
    known["upload"].name = "a/b.csv"
    arguments = {
        name: known.get(name, "x" if one.annotation is str else MagicMock())
        for name, one in inspect.signature(function).parameters.items()
        if one.kind is not one.VAR_KEYWORD
    }
    function(**arguments)


@pytest.fixture
def staffed(workspace):
    with workspace.engine.begin() as connection:
        for role in ("viewer", "editor", "admin"):
            set_role(connection, workspace.settings, f"{role}@shop.example", role)
    return workspace


def entries(workspace):
    with workspace.engine.connect() as connection:
        return audit.read_entries(connection)


def test_every_action_is_refused_to_a_viewer_and_in_the_demo(staffed):
    actions = dict(guarded())
    assert len(actions) > 35
    assert actions.keys() >= FOR_ADMINS
    viewer, editor = (open_desk(staffed, f"{role}@shop.example") for role in ("viewer", "editor"))
    for name, function in actions.items():
        desks = [replace(viewer, role="admin"), open_desk(staffed, demo=replace(staffed))]
        for desk in desks + [editor] * (name in FOR_ADMINS):
            with pytest.raises(ForbiddenError):
                attempt(function, desk)
    assert entries(staffed) == []


def test_a_request_that_arrives_twice_at_once_is_carried_out_once(staffed):
    desk = replace(open_desk(staffed), token="one click")
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(shop.create_key, desk, "public", "", []) for _ in range(4)]
    assert sorted(type(one.exception()).__name__ for one in tries) == ["NoneType", *["RepeatedError"] * 3]
    assert len(shop.read_keys(desk)) == len(entries(staffed)) == 1


def test_a_request_that_failed_leaves_no_entry_and_may_be_made_again(staffed):
    desk = replace(open_desk(staffed), token="one click")
    with pytest.raises(InputError):
        shop.create_key(desk, "public", "", ["no origin"])
    assert entries(staffed) == []
    secret = shop.create_key(desk, "secret", "", [])
    assert secret not in repr(entries(staffed))


def test_work_that_is_under_way_is_not_queued_again(staffed):
    models.train(open_desk(staffed))
    with pytest.raises(RepeatedError):
        models.train(open_desk(staffed, "editor@shop.example"))
    with staffed.engine.connect() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(jobs)) == 1


def test_roles_and_settings_are_not_overwritten_and_an_admin_remains(staffed):
    desk = open_desk(staffed, "admin@shop.example")
    with pytest.raises(InputError, match="only admin"):
        shop.set_role(desk, "admin@shop.example", "admin", None)
    shop.set_role(desk, "viewer@shop.example", "viewer", None)
    with pytest.raises(ConflictError):
        shop.set_role(desk, "viewer@shop.example", "viewer", "admin")
    with pytest.raises(InputError, match="not an email"):
        shop.set_role(desk, "nobody", None, "admin")
    shop.configure(desk, desk.shop, "Europe/Paris", "EUR", 7)
    with pytest.raises(ConflictError):
        shop.configure(desk, desk.shop, "UTC", "", 3)
    shop.set_role(desk, " Kim@Shop.example ", None, "editor")
    with staffed.engine.connect() as connection:
        assert role_of(connection, staffed.settings, "KIM@shop.example") == "editor"
        assert role_of(connection, staffed.settings, "\N{KELVIN SIGN}im@shop.example") is None


def test_slow_figures_are_drawn_from_memory_until_the_new_ones_are_in(monkeypatch):
    monkeypatch.setattr(recent, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(recent, "FIRST_PATIENCE_SECONDS", 120)
    key, go = object(), threading.Event()
    assert Recall(1).read(key, lambda: "old") == Recall(1).read(key, lambda: "unread") == "old"
    page = Recall(2)
    assert page.read(key, lambda: go.wait() and "new") == "old"
    assert page.oldest is not None
    go.set()
    page.awaited[0].result()
    later = Recall(2)
    assert (later.read(key, lambda: "unread"), later.oldest) == ("new", None)

    failing = Recall(3)
    go.clear()
    assert failing.read(key, lambda: go.wait() / 0) == "new"
    go.set()
    failing.awaited[0].exception()
    with pytest.raises(ZeroDivisionError):
        Recall(3).read(key, lambda: 1 / 0)


def test_a_download_runs_no_formula():
    assert as_csv([{"title": "=1+1", "lift": -0.5}]) == b"title,lift\n'=1+1,-0.5\n"
