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
    op.create_table(
        "exploration_periods",
        sa.Column("period", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text, sa.ForeignKey("explorations.key"), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "exploration_slots",
        sa.Column("period", sa.Integer, sa.ForeignKey("exploration_periods.period"), primary_key=True),
        sa.Column("product_id", sa.Text, primary_key=True),
        sa.Column("copy_id", sa.Text, primary_key=True),
        sa.Column("probability", sa.Double, nullable=False),
    )
    # Past views stay outside any period, where their even probabilities need none.
    op.execute(
        """
        INSERT INTO exploration_periods
        SELECT row_number() OVER (ORDER BY started_at, key), key,
            greatest(now(), (SELECT max(occurred_at) + interval '1 second' FROM events WHERE probability > 0))
        FROM explorations;
        INSERT INTO exploration_slots
        SELECT period, product_id, copy_id, round(place / size, 4) - round((place - 1) / size, 4)
        FROM exploration_periods JOIN (
            SELECT *, row_number() OVER (PARTITION BY key, product_id ORDER BY copy_id) AS place,
                count(*) OVER (PARTITION BY key, product_id)::numeric AS size
            FROM explored_copy
        ) AS explored USING (key)
        """
    )
    op.drop_table("explored_copy")
    op.add_column(
        "view_totals", sa.Column("exploration_period", sa.Integer, nullable=False, server_default="0")
    )
    op.drop_constraint("view_totals_key", "view_totals")
    op.create_unique_constraint(
        "view_totals_key",
        "view_totals",
        ["period", "exploration_period", "product_id", "copy_id", "experiment", "arm", "probability"],
        postgresql_nulls_not_distinct=True,
    )
    # Rounds that are past the new steps must not take them. One that has yet to select learns again.
    op.execute(
        """
        INSERT INTO round_steps (round, step, record)
        SELECT round, CASE step WHEN 'explore' THEN 'review' ELSE 'confirm' END, '{}'
        FROM round_steps WHERE step IN ('explore', 'challenge');
        UPDATE round_steps SET record = record || '{"held_out": 0.2}' WHERE step = 'gather';
        UPDATE round_texts SET role = 'proposed'
        WHERE role = 'challenger' AND round NOT IN (SELECT round FROM round_steps WHERE step = 'challenge');
        DELETE FROM round_steps
        WHERE step = 'learn' AND round NOT IN (SELECT round FROM round_steps WHERE step = 'select');
        UPDATE models SET made_for = NULL WHERE made_for IN (
            SELECT 'round-' || round || ' learn' FROM rounds
            WHERE round NOT IN (SELECT round FROM round_steps WHERE step = 'select')
        )
        """
    )
