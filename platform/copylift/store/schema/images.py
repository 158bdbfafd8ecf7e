"""Images, each stored once. Being in Postgres, they need no shared disk and are in every backup."""

import sqlalchemy as sa

from copylift.store.schema.base import created_at, metadata

images = sa.Table(
    "images",
    metadata,
    # SHA-256 of the content, in hexadecimal.
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("media_type", sa.Text, nullable=False),
    sa.Column("width", sa.Integer, nullable=False),
    sa.Column("height", sa.Integer, nullable=False),
    sa.Column("generated", sa.Boolean, nullable=False),
    created_at(),
)
