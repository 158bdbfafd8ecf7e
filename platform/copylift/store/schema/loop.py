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
    sa.Column("ended_at", sa.DateTime(timezone=True)),
    # What the last run found. Null while a step is at work.
    sa.Column("waiting_for", sa.Text),
    sa.Column("waiting_until", sa.Date),
)

# Why the loop, or its learning, stands still.
pauses = sa.Table(
    "pauses",
    metadata,
    sa.Column("cause", sa.Text, primary_key=True),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("since", sa.DateTime(timezone=True), nullable=False),
    # A person has resumed in spite of this cause, which pauses nothing until then.
    sa.Column("waived_until", sa.DateTime(timezone=True)),
)

daily_traffic = sa.Table(
    "daily_traffic",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("views", sa.BigInteger, nullable=False),
    sa.Column("orders", sa.BigInteger, nullable=False),
    # The sum of the ids of the imports that touch the day. When it differs, the day is counted again.
    sa.Column("imports", sa.BigInteger, nullable=False),
    # When its views last grew. Old dates may be replayed, so only arrival tells that events have stopped.
    sa.Column("grew_at", sa.DateTime(timezone=True)),
)

# The planned looks that have been acted on, each once.
taken_looks = sa.Table(
    "taken_looks",
    metadata,
    sa.Column("experiment_id", sa.ForeignKey("experiments.experiment_id"), primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("visitors", sa.BigInteger, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("taken_at", sa.DateTime(timezone=True), nullable=False),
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
