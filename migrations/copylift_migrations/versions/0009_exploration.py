"""Members of cohorts; periods and probabilities of exploration."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("experiment_cohorts", sa.Column("sizes", JSONB, nullable=False, server_default="{}"))
    op.create_table(
        "cohort_members",
        sa.Column("experiment_id", sa.Integer, primary_key=True),
        sa.Column("visitor_id", sa.Text(collation="C"), primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
    )
