"""Copy of any field, beside other copy."""

import streamlit as st

from copylift.desk import pictures
from copylift.desk.pictures import Picture
from copylift_dashboards.parts import state
from copylift_dashboards.parts.blocks import draw, quiet, tag

WIDTH = 140


def picture(image: Picture, label: str = "", *, generated: bool = False) -> None:
    with st.container(width=WIDTH, gap="xsmall"):
        if image:
            st.image(image, width=WIDTH, alt=label or "The product")
        if label:
            draw(quiet(label if image else f"{label}: no image"), *([tag("generated")] if generated else []))


def stored(digest: str, label: str, *, drawn: bool = False) -> None:
    image, generated = pictures.stored(state.current(), digest)
    picture(image, label, generated=generated or drawn)


def own(product_id: str, label: str = "", source: str | None = None) -> None:
    if (image := pictures.photograph(state.current(), product_id, source)) or label:
        picture(image, label)
