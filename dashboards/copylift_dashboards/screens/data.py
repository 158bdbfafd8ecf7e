"""Data and settings: how do I connect my shop?"""

import streamlit as st

from copylift.desk import overview
from copylift.desk.session import Desk
from copylift_dashboards.parts import actions, state
from copylift_dashboards.parts.blocks import answer, draw
from copylift_dashboards.screens import connecting, exporting, people, shop_settings, uploading

VIEWS = {
    "Upload": uploading.show,
    "Export": exporting.show,
    "Script and keys": connecting.script_and_keys,
    "Events": connecting.events,
    "Shop": shop_settings.basics,
    "Metrics": shop_settings.metrics,
    "Checks": shop_settings.rules,
    "People": people.roles,
    "Audit log": people.audit_log,
}


def show(desk: Desk) -> None:
    st.title("Connect your shop", anchor=False)
    with st.container(), actions.reported():
        _answer(desk)
    view, tab = state.tabs(list(VIEWS))
    with tab:
        VIEWS[view](desk)


def _answer(desk: Desk) -> None:
    done = desk.recent(overview.read_first_steps)
    if not done.products:
        more = "Export them from Shopify, WooCommerce or Magento, or use a Merchant feed or any table."
        draw(answer("First, upload your products", more, "good"))
    elif not done.events:
        more = "Put the script tag in your shop, under Script and keys, or upload a file of events."
        draw(answer("Your products are in. Now connect views and orders", more, "good"))
    elif fault := desk.recent(overview.read_health).linkage.fault():
        draw(answer("Views and orders do not join up", fault[1], "bad"))
    else:
        draw(answer("Your products and events are in", "Upload a new export whenever the catalog changes."))


if __name__ == "__main__":
    show(state.current())
