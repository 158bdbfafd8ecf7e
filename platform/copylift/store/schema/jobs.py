"""Queued work, its schedules, and what people are told."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from copylift.store.schema.base import created_at, metadata

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("job_id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("arguments", JSONB, nullable=False),
    # Asking again under the same key gives the same job.
    sa.Column("key", sa.Text, unique=True),
    # Null for the worker's own jobs.
    sa.Column("requested_by", sa.Text),
    sa.Column("state", sa.Text, nullable=False, server_default="queued"),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Column("failures", sa.Integer, nullable=False, server_default="0"),
    sa.Column("retry_at", sa.DateTime(timezone=True)),
    sa.Column("task", sa.Text),
    sa.Column("done", sa.BigInteger),
    sa.Column("total", sa.BigInteger),
    sa.Column("result", JSONB(none_as_null=True)),
    sa.Column("error", sa.Text),
    created_at(),
    sa.Column("started_at", sa.DateTime(timezone=True)),
    sa.Column("finished_at", sa.DateTime(timezone=True)),
    sa.Index("ix_jobs_pending", "job_id", postgresql_where=sa.text("state IN ('queued', 'running')")),
)

schedules = sa.Table(
    "schedules",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # When it last queued a job or, before that, when a worker first saw it.
    sa.Column("ticked_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("job_id", sa.BigInteger),
)

notices = sa.Table(
    "notices",
    metadata,
    sa.Column("notice_id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("key", sa.Text, nullable=False, unique=True),
    sa.Column("topic", sa.Text, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    # Digests of the addresses that have it, so that a retry reaches only the others.
    sa.Column("sent_to", ARRAY(sa.Text), nullable=False, server_default="{}"),
    created_at(),
)
