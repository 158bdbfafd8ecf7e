"""Following a job of the worker."""

from datetime import UTC, datetime, timedelta

import streamlit as st

from copylift.desk import work
from copylift.jobs.queue import Job
from copylift.tasks.registry import KINDS
from copylift_dashboards.parts import actions, figures, state
from copylift_dashboards.parts.blocks import draw, head, meter, quiet, tag

POLL_SECONDS = 1
RECENT = timedelta(days=1)


def label(kind: str) -> str:
    return KINDS[kind].label if kind in KINDS else kind


def finished(job: Job | None) -> bool:
    """Whether its result is there. Until then this shows its progress or, after a failure, why."""
    if job and job.pending:
        _follow(job.job_id)
    elif job and job.state == "failed" and job.finished_at and datetime.now(UTC) - job.finished_at < RECENT:
        actions.fail(job.error or "It failed.")
    return job is not None and job.state == "done"


@st.fragment(run_every=POLL_SECONDS)
def _follow(job_id: int) -> None:
    with actions.reported():
        desk = state.current()
        if not (job := work.follow(desk, job_id)).pending:
            st.rerun()
        if job.state == "running":
            counted = (
                f": {job.done:,} of {job.total:,}" if job.total else f": {job.done:,}" if job.done else ""
            )
            standing = f"{job.task or 'Starting'}{counted}. You can leave this page; it goes on."
        elif job.retry_at:
            standing = (
                f"It failed, and runs again at {figures.moment(job.retry_at, desk.shop.zone)}: {job.error}"
            )
        else:
            standing = (
                "It is next in line." if work.has_worker(desk) else "It waits, since no worker is running."
            )
        draw(
            head(label(job.kind), tag("at work" if job.state == "running" else "waiting")),
            meter(job.done or 0, job.total or 0),
            quiet(standing),
        )
