"""A teacher's replies, the drafts that can be reused, and which models are in use."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "teacher_replies",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("teacher", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("problem", sa.Text),
        sa.Column("cost", sa.Double, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
    )
    op.create_table(
        "drafts",
        sa.Column("product_id", sa.Text, primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True),
        sa.Column("copy_id", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
    )
    op.add_column("models", sa.Column("promoted", sa.Boolean, nullable=False, server_default=sa.true()))
    # These read prompts without slots. Their texts stay, and the next training starts afresh.
    op.execute("UPDATE models SET promoted = false WHERE kind = 'writer'")
