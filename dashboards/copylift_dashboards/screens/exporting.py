"""Taking the live copy back to the shop."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from copylift.catalog.exporting import WRITERS
from copylift.desk import uploads, work
from copylift.desk.session import Desk
from copylift_dashboards.parts import actions, figures, progress, tables
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import checks, draw, head, quiet, text

FORMATS = {None: "As your catalog came"} | {name: writer.label for name, writer in WRITERS.items()}
FIELDS = {"description": "Descriptions", "short_title": "Short titles", "artwork": "Images"}


def show(desk: Desk) -> None:
    draw(
        text(
            "The script tag already shows what you have shipped. An export writes it into the shop for good."
        ),
        quiet(
            "It needs a product export from the last 24 hours, so that it undoes none of your shop's edits. "
            "Exported products leave the holdout."
        ),
    )
    job = work.latest(desk, "export")

    def export(desk: Desk) -> None:
        field, of_images = typed("export field"), {}
        if field == "artwork":
            of_images = {name: st.session_state.get(f"export {name}") or None for name in ("server", "drawn")}
        uploads.export(desk, field, typed("export format"), **of_images)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = st.selectbox("Of", list(FIELDS), 0, FIELDS.__getitem__, key="export field", width=180)
        st.selectbox("For", list(FORMATS), 0, FORMATS.__getitem__, key="export format", width=240)
        if field == "artwork":
            st.text_input(
                "Link them at copylift's service", placeholder="https://…", key="export server", width=260
            )
            st.checkbox("The generated ones", key="export drawn")
        actions.button("Make the export", export, type="primary", disabled=bool(job and job.pending))
    if not (progress.finished(job) and job and uploads.is_kept(job)):
        return
    report, when = job.result, figures.moment(job.finished_at, desk.shop.zone)
    with st.container(border=True):
        if not report["files"]:
            draw(head("Nothing to export: the shop has this copy already"), quiet(when))
            return
        draw(head(f"New copy for {figures.counted(report['products'], 'product')}"), quiet(when))
        if report["trial"]:
            _pair(desk, "First try one product.", "Download the trial", report["trial"])
        for number, pair in enumerate(report["files"], 1):
            part = f"part {number}" if len(report["files"]) > 1 else "the export"
            _pair(
                desk,
                f"Import this into your shop, for {figures.counted(pair['products'], 'product')}.",
                f"Download {part}",
                pair,
            )
        draw(checks(("plain", figures.in_page_terms(note)) for note in report["notes"]))


def _pair(desk: Desk, advice: str, label: str, pair: dict[str, Any]) -> None:
    draw(text(advice))
    with st.container(horizontal=True):
        tables.offer(
            label, partial(uploads.exported_file, desk, pair["file"]), Path(pair["file"]).name, "secondary"
        )
        if restore := pair.get("restore"):
            tables.offer(
                "The file that takes it back",
                partial(uploads.exported_file, desk, restore),
                Path(restore).name,
            )
