"""Short titles, artwork and facts read from images."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    for table in ("live_copy", "copy_sets", "shipped_copy", "exported_copy"):
        op.add_column(table, sa.Column("field", sa.Text, nullable=False, server_default="description"))
    op.drop_constraint("live_copy_pkey", "live_copy")
    op.create_primary_key("live_copy_pkey", "live_copy", ["product_id", "field"])
    op.create_index(
        "ix_copy_versions_short_title",
        "copy_versions",
        [sa.text("lower(text)")],
        postgresql_using="hash",
        postgresql_where=sa.text("field = 'short_title'"),
    )
    op.create_table(
        "image_readings",
        sa.Column("product_id", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("created_at", MOMENT, nullable=False, server_default=sa.func.now()),
    )
    op.create_table(
        "image_facts",
        sa.Column("fact_id", sa.Integer, sa.Identity(), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("product_id", "text", "source")),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("state", sa.Text, nullable=False, server_default="waiting"),
        sa.Column("decided_by", sa.Text),
        sa.Column("decided_at", MOMENT),
        sa.Column("created_at", MOMENT, nullable=False, server_default=sa.func.now()),
        sa.UniqueConstraint("product_id", "text", name="image_facts_key"),
    )
