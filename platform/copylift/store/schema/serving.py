"""What the server keeps: keys, its switch, events on their way in, and a log of what it must reload."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from copylift.store.schema.base import created_at, metadata

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("key_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("hint", sa.Text, nullable=False),
    sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("origins", ARRAY(sa.Text), nullable=False),
    sa.Column("count_revenue", sa.Boolean, nullable=False),
    sa.Column("revoked_at", sa.DateTime(timezone=True)),
    created_at(),
)

serving = sa.Table(
    "serving",
    metadata,
    sa.Column("only_row", sa.Boolean, primary_key=True, server_default=sa.true()),
    sa.Column("ticket_secret", sa.LargeBinary, nullable=False),
    sa.Column("original_since", sa.DateTime(timezone=True)),  # set while everybody gets the shop's own copy
    sa.CheckConstraint("only_row", name="serving_only_row"),
)

# Written by statement-level triggers, which the migrations put on every table that decides an answer.
serving_changes = sa.Table(
    "serving_changes",
    metadata,
    sa.Column("transaction_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("topic", sa.Text, nullable=False),  # products, aliases, versions, pointers or rules
    sa.Column("ids", ARRAY(sa.Text)),
    sa.Column("noted_at", sa.DateTime(timezone=True), nullable=False, index=True),
)

event_inbox = sa.Table(
    "event_inbox",
    metadata,
    sa.Column("batch_id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("events", sa.Integer, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),  # screened rows, as Arrow IPC
    sa.Column("problem", sa.Text),  # why a batch could not be loaded, and was set aside
    created_at(),
)
