"""Rounds, what their steps record, and the exploration that the storefront serves."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from copylift.store.schema.base import created_at, metadata

rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("round", sa.Integer, primary_key=True, autoincrement=False),
    # Null while the round is open.
    sa.Column("outcome", sa.Text),
    created_at(),
)

round_steps = sa.Table(
    "round_steps",
    metadata,
    sa.Column("round", sa.ForeignKey("rounds.round"), primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("record", JSONB, nullable=False),
    created_at(),
)

round_texts = sa.Table(
    "round_texts",
    metadata,
    sa.Column("round", sa.ForeignKey("rounds.round"), primary_key=True),
    sa.Column("role", sa.Text, primary_key=True),
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("copy_id", sa.Text, primary_key=True),
)

explorations = sa.Table(
    "explorations",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("share", sa.Double, nullable=False),
    sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("ended_at", sa.DateTime(timezone=True)),
)

# Numbered from 1 in order of time, across all explorations.
exploration_periods = sa.Table(
    "exploration_periods",
    metadata,
    sa.Column("period", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("key", sa.ForeignKey("explorations.key"), nullable=False),
    sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
)

exploration_slots = sa.Table(
    "exploration_slots",
    metadata,
    sa.Column("period", sa.ForeignKey("exploration_periods.period"), primary_key=True),
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("copy_id", sa.Text, primary_key=True),
    sa.Column("probability", sa.Double, nullable=False),
)

demo = sa.Table(
    "demo",
    metadata,
    # One row, in the demo's own database only: its options, and the truth that only a simulation knows.
    sa.Column("options", JSONB, nullable=False),
    sa.Column("truth", JSONB, nullable=False),
)
