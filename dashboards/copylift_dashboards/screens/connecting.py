"""The script tag, its keys, and the events that it sends."""

from functools import partial
from html import escape

import streamlit as st

from copylift.desk import shop
from copylift.desk.session import Desk
from copylift_dashboards.parts import actions, figures, health, state, tables
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import draw, head, quiet, section, text

SCOPES = {"public": "Public, for the script tag", "secret": "Secret, for your own servers"}
TAG = """<script async src="{url}/copylift.js"
        data-key="{key}"></script>

<div data-copylift="PRODUCT_ID">Your own description</div>"""


def script_and_keys(desk: Desk) -> None:
    draw(
        text("Put the tag in the head of your shop's pages, and mark the element that holds the description.")
    )
    url = st.text_input("Where does copylift's service answer?", placeholder="https://…", width=420)
    url = escape(url.strip().rstrip("/")) or "YOUR_SERVICE"
    made = state.here().get("key", "")
    key = made if made.startswith("cl_public") else "YOUR_PUBLIC_KEY"
    st.code(TAG.format(url=url, key=key), language="html", wrap_lines=True)
    draw(
        quiet("It does nothing until your consent banner calls copylift.consent(true)."),
        quiet(
            f"Upload orders, or point your shop's order webhook at {url}/webhooks/shopify or "
            "/webhooks/woocommerce. Whoever runs copylift puts the webhook's secret in its settings."
        ),
    )
    section("Keys")
    if made:
        draw(head("Copy your new key now: it is shown only once."))
        st.code(made, language=None, wrap_lines=True)
    keys = shop.read_keys(desk)
    rows = [
        {
            "No.": key.key_id,
            "Name": key.name,
            "Begins": key.hint,
            "Sites": " ".join(key.origins),
            "Made": key.created_at,
        }
        for key in keys
    ]
    tables.table("keys", rows, {"Made": partial(figures.day, zone=desk.shop.zone)})
    with st.container(horizontal=True):
        _new_key()
        if keys:
            with actions.opening("Revoke a key", "Revoke it ", "admin"), st.form("revoke", border=False):
                names = {key.key_id: f"{key.key_id}: {key.name}" for key in keys}
                st.selectbox("Key", list(names), 0, names.__getitem__, key="revoked")
                draw(quiet("It stops working within a second, for good."))
                actions.submit(
                    "Revoke it", lambda desk: shop.revoke_key(desk, typed("revoked")), needed="admin"
                )


def _new_key() -> None:
    here = state.here()

    def create(desk: Desk) -> None:
        origins = typed("key sites").replace(",", " ").split()
        here["key"] = shop.create_key(desk, typed("key scope"), typed("key name"), origins)

    with (
        actions.opening("New key", "Make the key ", "admin", type="primary"),
        st.form("new key", border=False),
    ):
        st.selectbox("Kind", list(SCOPES), 0, SCOPES.__getitem__, key="key scope")
        st.text_input("Name", key="key name", placeholder="Storefront")
        st.text_input("Sites that may use a public key", key="key sites", placeholder="https://shop.example")
        actions.submit("Make the key", create, needed="admin", type="primary")


def events(desk: Desk) -> None:
    health.show(desk)
    rows = [
        {
            "When": event["occurred_at"],
            "What": event["type"] + " (by a bot)" * event["bot"],
            "Product": event["product_id"],
            "Test": event["experiment"],
            "Arm": event["arm"],
            "Names a visitor": "yes" if event["named"] else "no",
        }
        for event in desk.recent(shop.read_latest_events)
    ]
    if rows:
        section("The latest events", "Ids of visitors and orders are never shown here.")
        tables.table("latest events", rows, {"When": partial(figures.moment, zone=desk.shop.zone)})
