"""The dashboard's router: who is looking, at which shop, and at which page."""

import streamlit as st

from copylift_dashboards.parts import actions, frame, state

frame.dress()
pages = [
    st.Page(f"screens/{name}.py", title=title, icon=f":material/{icon}:", default=name == "overview")
    for name, title, icon in (
        ("overview", "Overview", "home"),
        ("experiments", "Experiments", "science"),
        ("result", "Result", "balance"),
        ("review", "Review", "rate_review"),
        ("products", "Products", "sell"),
        ("model", "Model", "insights"),
        ("loop", "Loop", "autorenew"),
        ("data", "Data and settings", "settings"),
    )
]
page = st.navigation(pages)
with actions.reported():
    if desk := frame.enter():
        state.arrive(desk, page.url_path)
        actions.move_on()
        frame.surround(desk)
        with actions.reported():
            page.run()
        frame.await_figures(desk)
actions.tell()
