"""Totals imported from elsewhere, and what each uplift model made of the texts it saw."""

import sqlalchemy as sa

from copylift.store.schema.base import metadata

counts = sa.Table(
    "counts",
    metadata,
    # Each import keeps its own rows and the newest wins, so undoing one brings the earlier totals back.
    sa.Column("import_id", sa.ForeignKey("imports.import_id"), primary_key=True),
    sa.Column("copy_id", sa.Text, primary_key=True),
    sa.Column("period", sa.Text, primary_key=True),
    sa.Column("product_id", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("title", sa.Text),
    sa.Column("tags", sa.Text),
    sa.Column("views", sa.BigInteger, nullable=False),
    sa.Column("sales", sa.BigInteger, nullable=False),
    sa.Column("randomized", sa.Boolean, nullable=False),
    sa.Column("category", sa.Text),
    sa.Column("price", sa.Double),
    sa.Column("revenue", sa.Double),
)

text_scores = sa.Table(
    "text_scores",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.model_id"), primary_key=True),
    sa.Column("copy_id", sa.Text, primary_key=True),
    sa.Column("product_id", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("views", sa.BigInteger, nullable=False),
    sa.Column("sales", sa.Double, nullable=False),
    sa.Column("score_a", sa.Double, nullable=False),
    sa.Column("score_b", sa.Double, nullable=False),
    sa.Column("effect", sa.Double, nullable=False),
    sa.Column("effect_sd", sa.Double, nullable=False),
    sa.Column("prior", sa.Double, nullable=False),
    # Null where the product had no live text.
    sa.Column("over_live", sa.Double),
    sa.Column("over_live_low", sa.Double),
    sa.Column("over_live_high", sa.Double),
)

property_scores = sa.Table(
    "property_scores",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.model_id"), nullable=False, index=True),
    sa.Column("category", sa.Text, nullable=False),  # empty for the whole shop
    sa.Column("property", sa.Text, nullable=False),
    sa.Column("products", sa.Integer, nullable=False),
    sa.Column("uplift", sa.Double, nullable=False),
    sa.Column("low", sa.Double, nullable=False),
    sa.Column("high", sa.Double, nullable=False),
)
