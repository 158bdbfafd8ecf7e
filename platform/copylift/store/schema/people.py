"""Who may sign in to the dashboard, and what was done there."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from copylift.store.schema.base import created_at, metadata

people = sa.Table(
    "people",
    metadata,
    sa.Column("email", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    created_at(),
)

audit_log = sa.Table(
    "audit_log",
    metadata,
    sa.Column("entry_id", sa.BigInteger, sa.Identity(), primary_key=True),
    # Names the press of a button, which may arrive twice.
    sa.Column("token", sa.Text, nullable=False, unique=True),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("detail", JSONB, nullable=False),
    created_at(),
)
