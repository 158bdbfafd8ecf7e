"""Uploading a file: a preview, its columns, and what became of its rows."""

from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import streamlit as st

from copylift.desk import shop, uploads, work
from copylift.desk.session import Desk
from copylift.desk.uploads import COLUMNS, Kind, Upload
from copylift.errors import InputError
from copylift.jobs.queue import Job
from copylift_dashboards.parts import actions, figures, progress, state, tables
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import Tone, checks, draw, head, quiet, section, tiles

KINDS: dict[str, tuple[Kind, str, str]] = {
    "Products": (
        "catalog",
        "description",
        "Your shop's product export. Importing again changes only what changed.",
    ),
    "Views and orders": (
        "events",
        "description",
        "From GA4, Segment or Shopify, or a plain table. Nothing counts twice.",
    ),
    "Descriptions to test": (
        "candidates",
        "description",
        "A product's id or SKU, and a text. They go to review.",
    ),
    "Short titles to test": (
        "candidates",
        "short_title",
        "A product's id or SKU, and a title. They go to review.",
    ),
}
FORMATS = {
    "shopify": "a Shopify export",
    "woocommerce": "a WooCommerce export",
    "magento": "a Magento export",
    "merchant": "a Merchant feed",
    "ga4": "a GA4 export",
    "segment": "a Segment export",
}
DATES = {None: "As the file shows", "dmy": "Day first", "mdy": "Month first"}
COUNTS = {"added": "Added", "updated": "Updated", "unchanged": "Unchanged", "known": "Known already"}
COUNTS |= {"duplicates": "Duplicates", "waiting": "Wait for review", "rejected": "Rejected rows"}
ZONES = sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")


def show(desk: Desk) -> None:
    job = work.latest(desk, "upload")
    chosen = st.selectbox("What does the file hold?", list(KINDS), width=300)
    kind, field, about = KINDS[chosen]
    # Its own import empties the uploader, and a failure leaves the file there for another try.
    if (sent := state.here().get("sent")) and work.follow(desk, sent).state == "done":
        state.here()["imported"] = sent
    file = st.file_uploader(about, key=f"file {state.here().get('imported')}", disabled=not desk.may())
    with st.container(), actions.reported():
        if file is not None:
            key = f"upload {file.file_id}"
            if key not in state.here():
                state.here()[key] = uploads.receive(desk, file.name, file.getvalue())
            _prepare(desk, state.here()[key], kind, field, busy=bool(job and job.pending))
    with st.container():
        if progress.finished(job) and job:
            _report(desk, job)
    _past(desk)


def _prepare(desk: Desk, upload: Upload, kind: Kind, field: str, busy: bool) -> None:
    prefix, here = f"{upload.name} {kind}", state.here()

    def column_map() -> dict[str, str]:
        return {
            name: column for name in COLUMNS[kind] if (column := st.session_state.get(f"{prefix} {name}"))
        }

    def load(desk: Desk, trial: bool) -> None:
        options: dict[str, Any] = {"column_map": column_map()}
        if kind == "events":
            options |= {name: typed(f"{prefix} option {name}") for name in ("time_zone", "dates")}
        options |= {"field": field} if kind == "candidates" else {}
        job = uploads.load(desk, upload, kind, trial=trial, **options)
        here["sent"] = None if trial else job.job_id

    try:
        found: str | None = uploads.recognise(desk, upload, kind, column_map(), field)
        draw(checks([("good", f"This is {FORMATS.get(found or '', 'a table with the columns needed')}.")]))
    except InputError as error:
        found = None
        actions.fail(str(error))
    if upload.first_rows:
        draw(quiet("Its first rows"), tables.grid(upload.first_rows, longest=60))
    if found not in FORMATS and upload.columns:
        with st.expander("Which column is which?", expanded=found is None or bool(column_map())), st.grid(3):
            for name in COLUMNS[kind]:
                label = name.replace("_", " ").capitalize()
                st.selectbox(
                    label, upload.columns, None, key=f"{prefix} {name}", placeholder="Find it by its name"
                )
    if kind == "events":
        with st.container(horizontal=True):
            label = "Zone of times that name none"
            st.selectbox(
                label, ZONES, None, key=f"{prefix} option time_zone", placeholder="The shop's", width=260
            )
            st.selectbox(
                "Order of dates", list(DATES), 0, DATES.__getitem__, key=f"{prefix} option dates", width=200
            )
    with st.container(horizontal=True):
        actions.button("Import", partial(load, trial=False), type="primary", disabled=busy or found is None)
        actions.button("Try it without saving", partial(load, trial=True), disabled=busy or found is None)


def _report(desk: Desk, job: Job) -> None:
    report, name = job.result, Path(job.arguments["name"]).name
    title = f"A trial of {name}: nothing was saved" if job.arguments["trial"] else f"Imported {name}"
    counts = [
        (label, report[key])
        for key, label in COUNTS.items()
        if report.get(key) or key in ("added", "rejected")
    ]
    notes: list[tuple[Tone, str]] = [
        ("bad", f"{figures.counted(count, 'row')}: {reason}.")
        for reason, count in list(report.get("reasons", {}).items())[:5]
    ]
    notes += [("bad", f"Held back: {example}.") for example in report.get("examples", [])]
    notes += [("plain", figures.in_page_terms(note)) for note in report.get("notes", [])]
    if report["first_rejected"] and job.arguments["trial"]:
        notes.append(("plain", f"The first rejected is {report['first_rejected']}."))
    with st.container(border=True):
        draw(head(title), quiet(figures.moment(job.finished_at, desk.shop.zone)))
        draw(tiles((label, f"{count:,}", "") for label, count in counts))
        if notes:
            draw(checks(notes))
        if rejected := desk.may() and report["rejects_file"] and uploads.read_rejected(desk, job):
            draw(quiet("The first rejected rows"), tables.grid(rejected, longest=80))
            label = (
                "Download their row numbers" if job.arguments["holds"] == "events" else "Download them all"
            )
            tables.offer(label, partial(uploads.rejected_file, desk, job), "rejected rows.csv")
        if not job.arguments["trial"] and job.arguments["holds"] != "events":
            state.link("Write and review copy", "review")


def _past(desk: Desk) -> None:
    if not (entries := shop.read_imports(desk)):
        return
    section("Past imports")
    rows = [
        {
            "No.": entry.import_id,
            "When": entry.created_at,
            "Of": entry.kind,
            "From": Path(entry.source).name + " (undone)" * bool(entry.undone_at),
            "Added": (entry.report or {}).get("added"),
            "Rejected": (entry.report or {}).get("rejected"),
        }
        for entry in entries
    ]
    tables.table("imports", rows, {"When": partial(figures.moment, zone=desk.shop.zone), "No.": str})
    progress.finished(work.latest(desk, "undo_import"))
    if numbers := [entry.import_id for entry in entries if not entry.undone_at]:
        with actions.opening("Undo an import", "Undo it ", "admin"), st.form("undo", border=False):
            st.selectbox("Its number", numbers, key="undone")
            draw(quiet("What it added is removed, and what it changed is put back."))
            actions.submit("Undo it", lambda desk: uploads.undo(desk, typed("undone")), needed="admin")
