"""Jobs, schedules and notices; pauses and looks of the loop; restored and pruned models."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0012"
down_revision = "0011"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _jobs()
    _loop()
    op.add_column("models", sa.Column("restored_at", TIME))
    op.add_column("models", sa.Column("pruned_at", TIME))
    op.add_column("models", sa.Column("lessons", sa.LargeBinary))


def _jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("job_id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("arguments", JSONB, nullable=False),
        sa.Column("key", sa.Text, unique=True),
        sa.Column("requested_by", sa.Text),
        sa.Column("state", sa.Text, nullable=False, server_default="queued"),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Column("failures", sa.Integer, nullable=False, server_default="0"),
        sa.Column("retry_at", TIME),
        sa.Column("task", sa.Text),
        sa.Column("done", sa.BigInteger),
        sa.Column("total", sa.BigInteger),
        sa.Column("result", JSONB),
        sa.Column("error", sa.Text),
        sa.Column("created_at", TIME, nullable=False, server_default=sa.func.now()),
        sa.Column("started_at", TIME),
        sa.Column("finished_at", TIME),
    )
    op.create_index("ix_jobs_pending", "jobs", ["job_id"], postgresql_where="state IN ('queued', 'running')")
    op.create_table(
        "schedules",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("ticked_at", TIME, nullable=False),
        sa.Column("job_id", sa.BigInteger),
    )
    op.create_table(
        "notices",
        sa.Column("notice_id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("sent_to", ARRAY(sa.Text), nullable=False, server_default="{}"),
        sa.Column("created_at", TIME, nullable=False, server_default=sa.func.now()),
    )


def _loop() -> None:
    op.add_column("rounds", sa.Column("ended_at", TIME))
    op.add_column("rounds", sa.Column("waiting_for", sa.Text))
    op.add_column("rounds", sa.Column("waiting_until", sa.Date))
    op.create_table(
        "pauses",
        sa.Column("cause", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("waived_until", TIME),
    )
    op.create_table(
        "daily_traffic",
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("views", sa.BigInteger, nullable=False),
        sa.Column("orders", sa.BigInteger, nullable=False),
        sa.Column("imports", sa.BigInteger, nullable=False),
        sa.Column("grew_at", TIME),
    )
    op.create_table(
        "taken_looks",
        sa.Column("experiment_id", sa.Integer, sa.ForeignKey("experiments.experiment_id"), primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("visitors", sa.BigInteger, nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("taken_at", TIME, nullable=False),
    )
