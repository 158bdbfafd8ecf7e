"""What every table shares."""

from datetime import datetime

import sqlalchemy as sa

metadata = sa.MetaData()


def copy_field(primary_key: bool = False) -> sa.Column[str]:
    return sa.Column("field", sa.Text, primary_key=primary_key, nullable=False, server_default="description")


def created_at() -> sa.Column[datetime]:
    return sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now())
