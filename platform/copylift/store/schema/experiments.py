"""Experiments, their audit log and their rollups."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from copylift.store.schema.base import copy_field, created_at, metadata


def _experiment_key() -> sa.Column[int]:
    return sa.Column("experiment_id", sa.ForeignKey("experiments.experiment_id"), primary_key=True)


experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("experiment_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("key", sa.Text, nullable=False, unique=True),
    # Every field is written out, so that a later change of a default leaves old tests as they were.
    sa.Column("plan", JSONB, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("planned_visitors", sa.BigInteger),
    sa.Column("started_at", sa.DateTime(timezone=True)),
    sa.Column("stopped_at", sa.DateTime(timezone=True)),
    sa.Column("decided_at", sa.DateTime(timezone=True)),
    sa.Column("shipped_arm", sa.Text),
    # The readout at the decision, which outlives the raw events.
    sa.Column("readout", JSONB(none_as_null=True)),
    created_at(),
)

experiment_phases = sa.Table(
    "experiment_phases",
    metadata,
    _experiment_key(),
    sa.Column("started_at", sa.DateTime(timezone=True), primary_key=True),
    sa.Column("weights", ARRAY(sa.Double), nullable=False),
    sa.Column("coverage", sa.Double, nullable=False),
)

# The catalog as it stood at the start.
experiment_products = sa.Table(
    "experiment_products",
    metadata,
    _experiment_key(),
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("category", sa.Text),
    sa.Column("tested", sa.Boolean, nullable=False),
)

experiment_log = sa.Table(
    "experiment_log",
    metadata,
    sa.Column("entry_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("experiment_id", sa.ForeignKey("experiments.experiment_id"), nullable=False, index=True),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("actor", sa.Text),
    sa.Column("detail", JSONB, nullable=False),
    created_at(),
)

shipped_copy = sa.Table(
    "shipped_copy",
    metadata,
    _experiment_key(),
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("copy_id", sa.Text, nullable=False),
    sa.Column("replaced_copy_id", sa.Text),
    copy_field(),
)

experiment_rollups = sa.Table(
    "experiment_rollups",
    metadata,
    _experiment_key(),
    # A digest of all that the cohorts were computed under; when it differs, they are rebuilt.
    sa.Column("recipe", sa.Text, nullable=False),
    sa.Column("last_change", sa.BigInteger, nullable=False),
    sa.Column("caps", JSONB, nullable=False),
)

# The visitors first exposed on one day, as Parquet: their totals, the same by product category, and the
# moments of both. A test's metrics decide the columns.
experiment_cohorts = sa.Table(
    "experiment_cohorts",
    metadata,
    _experiment_key(),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("visitors", sa.LargeBinary, nullable=False),
    sa.Column("categories", sa.LargeBinary, nullable=False),
    sa.Column("moments", sa.LargeBinary, nullable=False),
    sa.Column("tallies", JSONB, nullable=False),
    # For each side of each capped metric, how many visitors had each size.
    sa.Column("sizes", JSONB, nullable=False, server_default="{}"),
)

# The cohort that holds each visitor, so that a returning one is found without reading every cohort.
cohort_members = sa.Table(
    "cohort_members",
    metadata,
    sa.Column("experiment_id", sa.Integer, primary_key=True),
    sa.Column("visitor_id", sa.Text(collation="C"), primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
)
