"""The Loop page's jobs, notices, schedules, models and copy sets."""

from functools import partial

import streamlit as st

from copylift.catalog.fields import LABELS
from copylift.desk import loop, planning, work
from copylift.desk.loop import ModelVersion
from copylift.desk.session import Desk
from copylift.jobs.queue import Job
from copylift_dashboards.parts import actions, figures, pictures, progress, tables
from copylift_dashboards.parts.blocks import Tone, checks, draw, head, quiet, tag

STATES: dict[str, tuple[str, Tone]] = {
    "done": ("✓ done", "good"),
    "failed": ("! failed", "bad"),
    "cancelled": ("cancelled", "plain"),
}


def jobs(desk: Desk) -> None:
    if not (found := loop.read_work(desk)):
        draw(quiet("Work that somebody asks for, and any that fails, will be listed here."))
        return
    for job in found:
        with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"job {job.job_id}"):
            _job(desk, job)
    kept = ("job_id", "kind", "state", "requested_by", "created_at", "finished_at")
    tables.download("jobs", [{name: getattr(job, name) for name in kept} for job in found])


def _job(desk: Desk, job: Job) -> None:
    with st.container():
        if job.pending:
            progress.finished(job)
        else:
            when = figures.moment(job.finished_at, desk.shop.zone)
            draw(
                head(progress.label(job.kind), tag(*STATES[job.state])),
                quiet(f"{when} · for {job.requested_by or 'a schedule'}"),
                *([checks([("bad", figures.in_page_terms(job.error))])] if job.error else []),
            )
    if job.pending:
        actions.confirm(
            "Cancel",
            "What it has stored so far stays.",
            partial(work.cancel, job_id=job.job_id),
            key=str(job.job_id),
        )
    elif job.state != "done":
        actions.confirm(
            "Try again",
            "It goes on from what it had stored.",
            partial(work.retry, job_id=job.job_id),
            key=str(job.job_id),
        )


def notices(desk: Desk) -> None:
    rows = [
        {"When": one.created_at, "Notice": one.title, "Details": figures.in_page_terms(one.body)}
        for one in loop.read_notices(desk)
    ]
    draw(
        quiet(
            "The latest that the worker has had to tell." if rows else "The worker has had nothing to tell."
        )
    )
    tables.table("notices", rows, {"When": partial(figures.moment, zone=desk.shop.zone)})


def schedules(desk: Desk) -> None:
    rows = [
        {
            "Job": progress.label(one.name),
            "When": one.wording,
            "Next": one.due_at,
            "Last time": one.last_job and one.last_job.state,
        }
        for one in loop.read_timetable(desk)
    ]
    tables.table("schedules", rows, {"Next": partial(figures.moment, zone=desk.shop.zone)})
    draw(quiet(f"Times are in {desk.shop.zone}. Schedules are set in the workspace's settings file."))
    on = loop.ships_automatically(desk)
    draw(head("Shipping", tag("automatic" if on else "by a person")))
    actions.confirm(
        "Let a person ship" if on else "Ship winners automatically",
        f"A round's winner will {'wait for a person' if on else 'go live without asking anybody'}.",
        partial(loop.ship_automatically, on=not on),
        needed="admin",
    )


def models(desk: Desk) -> None:
    if not (versions := loop.read_versions(desk)):
        draw(quiet("No model has been trained yet."))
        return
    for version in versions:
        with st.container(border=True, key=f"model {version.model_id}"):
            _model(desk, version)
    kept = ("model_id", "kind", "created_at", "made_for", "in_use")
    tables.download("models", [{name: getattr(version, name) for name in kept} for version in versions])


def _model(desk: Desk, version: ModelVersion) -> None:
    report, kind = version.report, version.kind.replace("_", " ")
    tags = [tag("in use", "good")] * version.in_use + [tag("files pruned")] * bool(version.pruned_at)
    facts = [figures.moment(version.created_at, desk.shop.zone), version.made_for]
    if truthful := (report.get("scores") or {}).get("truthful"):
        facts.append(f"{figures.share(truthful)} of its first drafts pass")
    if ordered := report.get("pairs_in_order"):
        facts.append(f"{figures.share(ordered)} of pairs in order")
    if not version.promoted:
        facts.append(f"not put to use: it {report.get('held_back') or 'did worse than the one before'}")
    draw(head(f"{kind.capitalize()} model {version.model_id}", *tags), quiet(" · ".join(filter(None, facts))))
    if version.kind != "uplift":
        samples = st.expander("Samples", key=f"samples {version.model_id}", on_change="rerun")
        if samples.open:
            with samples:
                _samples(desk, version)
    if not (version.in_use or version.pruned_at):
        question = f"It is the {kind} model in use until another is trained. An open round keeps its own."
        action = partial(loop.restore_model, model_id=version.model_id)
        actions.confirm(
            "Restore it", question, action, key=str(version.model_id), done="The model is restored."
        )


def _samples(desk: Desk, version: ModelVersion) -> None:
    samples = desk.recent(loop.read_samples, version.model_id)
    if not samples:
        draw(quiet("Nothing that it made has passed the checks."))
    elif version.kind == "artwork":
        with st.container(horizontal=True):
            for title, digest in samples:
                pictures.stored(digest, title, drawn=True)
    else:
        tables.table(
            f"samples of model {version.model_id}",
            [{"Product": title, "Text": text} for title, text in samples],
        )


def copy_sets(desk: Desk) -> None:
    sets = {
        f"{one.copy_set} ({figures.counted(one.products, LABELS[one.field])})": one.copy_set
        for one in desk.recent(planning.read_sources)
        if one.copy_set
    }
    if not sets:
        draw(quiet("Each test's copy is kept as a set, which can be made live again here."))
        return
    draw(quiet("Make a set of copy live without a test. To undo one test, roll it back on its Result page."))
    chosen = sets[st.selectbox("Copy set", list(sets), width=400)]
    question = f"The copy of “{chosen}” goes live at once. You can roll that back like a test."
    action = partial(loop.restore_copy, copy_set=chosen)
    actions.confirm(
        "Restore this copy", question, action, key=chosen, needed="admin", done="The copy is restored."
    )
