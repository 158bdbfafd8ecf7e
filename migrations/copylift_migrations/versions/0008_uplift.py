"""Intervals of the uplift model's scores, and money in imported counts."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for name, kind in (("category", sa.Text), ("price", sa.Double), ("revenue", sa.Double)):
        op.add_column("counts", sa.Column(name, kind))
