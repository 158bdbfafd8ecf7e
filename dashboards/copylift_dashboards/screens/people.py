"""Who may do what, and who did what."""

import json
from functools import partial

import streamlit as st

from copylift.access.people import ROLES, Person
from copylift.desk import shop
from copylift.desk.session import Desk
from copylift.desk.shop import LOG_PAGE
from copylift_dashboards.parts import actions, figures, state, tables
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import draw, quiet, text

REMOVED = "no access"


def roles(desk: Desk) -> None:
    draw(
        text(
            "A viewer looks. An editor uploads, reviews, tests and ships. An admin also sets keys and roles."
        ),
        *(
            []
            if desk.email
            else [quiet("Sign-in is off: only this machine can open the dashboard, as an admin.")]
        ),
    )
    if not desk.may("admin"):
        draw(quiet("The list of people is for admins."))
        return
    people = shop.read_people(desk)
    rows = [{"Email": one.email, "Role": one.role + ", by the settings" * one.fixed} for one in people]
    tables.table("people", rows)
    with st.container(horizontal=True):
        with (
            actions.opening("Add a person", "Add them ", "admin", type="primary"),
            st.form("person", border=False),
        ):
            st.text_input("Email address", key="new email")
            st.selectbox("Role", ROLES, key="new role")
            actions.submit(
                "Add them",
                lambda desk: shop.set_role(desk, typed("new email"), None, typed("new role")),
                needed="admin",
                done="They can sign in now.",
            )
        if changeable := {one.email: one for one in people if not one.fixed}:
            _change(changeable)


def _change(people: dict[str, Person]) -> None:
    def save(desk: Desk) -> None:
        person, role = people[typed("changed email")], typed("changed role")
        shop.set_role(desk, person.email, person.role, None if role == REMOVED else role)

    with actions.opening("Change a role", "Change it ", "admin"), st.form("role", border=False):
        st.selectbox("Person", list(people), key="changed email")
        st.selectbox("New role", [*ROLES, REMOVED], key="changed role")
        actions.submit("Change it", save, needed="admin", done="It holds from their next click.")


def audit_log(desk: Desk) -> None:
    if not desk.may("admin"):
        draw(quiet("The audit log is for admins."))
        return
    pager = state.Pager("audit log")
    entries = shop.read_audit_log(desk, pager.after)
    draw(
        quiet(
            "Every change that was made in this dashboard."
            if entries
            else "Nothing has been changed here yet."
        )
    )
    rows = [
        {
            "When": entry.created_at,
            "Who": entry.actor,
            "What": f"{entry.action} {entry.subject}",
            "Details": json.dumps(entry.detail, ensure_ascii=False) if entry.detail else None,
        }
        for entry in entries[:LOG_PAGE]
    ]
    tables.table("audit log", rows, {"When": partial(figures.moment, zone=desk.shop.zone)}, paged=True)
    pager.draw(entries[LOG_PAGE - 1].entry_id if len(entries) > LOG_PAGE else None)
