"""What writing need not do again."""

import sqlalchemy as sa

from copylift.store.schema.base import created_at, metadata

teacher_replies = sa.Table(
    "teacher_replies",
    metadata,
    # A hash of the teacher's name and the question.
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("teacher", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("problem", sa.Text),
    sa.Column("cost", sa.Double, nullable=False),
    created_at(),
)

# Each product's drafts from the last `copylift write`, with a hash of what they were written from.
drafts = sa.Table(
    "drafts",
    metadata,
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("place", sa.Integer, primary_key=True),
    sa.Column("copy_id", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
)
