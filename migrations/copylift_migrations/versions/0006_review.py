"""Review and approval of copy."""

from datetime import datetime

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0006"
down_revision = "0005"

# Texts that shoppers already get stay where they are, or an upgrade would empty running tests.
_APPROVE_WHAT_IS_SHOWN = """
    WITH shown AS (
        SELECT copy_id FROM copy_versions WHERE origin <> 'shop' AND copy_id IN (
            SELECT copy_id FROM live_copy UNION ALL SELECT copy_id FROM exported_copy
            UNION ALL SELECT copy_id FROM explored_copy UNION ALL SELECT copy_id FROM copy_set_members
        )
    ), review AS (
        INSERT INTO reviews (method, reviewer) SELECT 'upgrade', 'copylift' WHERE EXISTS (SELECT FROM shown)
        RETURNING review_id
    ), decided AS (
        INSERT INTO review_decisions (copy_id, review_id, decision)
        SELECT copy_id, review_id, 'approved' FROM shown, review
    )
    UPDATE copy_versions
    SET decision = 'approved', review_id = review.review_id, available = coalesce(available, true)
    FROM shown, review WHERE shown.copy_id = copy_versions.copy_id
"""


def _created_at() -> sa.Column[datetime]:
    return sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now())


def upgrade() -> None:
    op.add_column("copy_versions", sa.Column("problem_kind", sa.Text))
    op.add_column("copy_versions", sa.Column("decision", sa.Text))
    op.add_column("copy_versions", sa.Column("review_id", sa.Integer))
    op.add_column("copy_versions", sa.Column("edit_of", sa.Text))
    op.create_table(
        "reviews",
        sa.Column("review_id", sa.Integer, sa.Identity(), primary_key=True),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("reviewer", sa.Text, nullable=False),
        _created_at(),
    )
    op.create_table(
        "review_decisions",
        sa.Column("copy_id", sa.Text, primary_key=True),
        sa.Column("review_id", sa.Integer, sa.ForeignKey("reviews.review_id"), primary_key=True),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("edit_id", sa.Text),
    )
    op.create_table(
        "review_samples",
        sa.Column("sample_id", sa.Integer, sa.Identity(), primary_key=True),
        sa.Column("drawn_by", sa.Text, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("faults", sa.Integer),
        _created_at(),
    )
    op.create_table(
        "sampled_copy",
        sa.Column("copy_id", sa.Text, primary_key=True),
        sa.Column("sample_id", sa.Integer, sa.ForeignKey("review_samples.sample_id"), nullable=False),
        sa.Column("drawn", sa.Boolean, nullable=False),
    )
    op.create_index("ix_sampled_copy_sample_id", "sampled_copy", ["sample_id", "drawn"])
    op.create_table(
        "shop_choices",
        sa.Column("choice_id", sa.Integer, sa.Identity(), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", JSONB, nullable=False),
        sa.Column("chosen_by", sa.Text, nullable=False),
        _created_at(),
    )
    op.execute(_APPROVE_WHAT_IS_SHOWN)
