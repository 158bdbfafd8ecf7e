"""Products: which text works for this product?"""

import streamlit as st

from copylift.desk import products
from copylift.desk.products import PAGE
from copylift.desk.session import Desk
from copylift_dashboards.parts import figures, state, tables
from copylift_dashboards.parts.blocks import answer, draw, head, quiet, tag
from copylift_dashboards.screens import product

EXCERPT = 130


def show(desk: Desk) -> None:
    st.title("Which text works?", anchor=False)
    if product_id := st.query_params.get("product"):
        state.link("All products", "products", "arrow_back")
        product.show(desk, products.read_product(desk, product_id))
        return
    words = st.text_input(
        "Find a product, to compare its texts", placeholder="Title, id or SKU", type="search"
    )
    pager = state.Pager(words)
    found = products.search(desk, words, pager.after)
    if not found and not words:
        draw(answer("There are no products yet", "Upload your shop's export, and they appear here."))
        state.link("Upload your products", "data", view="Upload")
        return
    if not found:
        draw(quiet("No product has those words."))
        return
    with st.container(gap="xsmall"):
        for one in found[:PAGE]:
            with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
                with st.container():
                    excerpt = " ".join(one.description.split())
                    draw(
                        head(one.title, tag(figures.counted(one.versions, "version"))),
                        quiet(f"{one.product_id} · {excerpt[:EXCERPT]}{'…' * (len(excerpt) > EXCERPT)}"),
                    )
                state.link("Open", "products", product=one.product_id)
    pager.draw(found[PAGE - 1].product_id if len(found) > PAGE else None)
    tables.download(
        "products", [{"product_id": one.product_id, "title": one.title} for one in found[:PAGE]], paged=True
    )


if __name__ == "__main__":
    show(state.current())
