"""Intervals of the uplift model's scores, and money in imported counts."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for name, kind in (("category", sa.Text), ("price", sa.Double), ("revenue", sa.Double)):
        op.add_column("counts", sa.Column(name, kind))

    for name in ("effect", "effect_sd", "prior", "over_live", "over_live_low", "over_live_high"):
        op.add_column("text_scores", sa.Column(name, sa.Double))
    op.execute(
        "UPDATE text_scores SET prior = 0, effect_sd = 1 / sqrt(25 + greatest(sales, 0)), "
        "effect = CASE WHEN least(score_a, score_b) > 0 THEN ln(score_a / score_b) ELSE 0 END"
    )
    for name in ("effect", "effect_sd", "prior"):
        op.alter_column("text_scores", name, nullable=False)

    op.create_table(
        "property_scores",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.model_id"), nullable=False, index=True),
        sa.Column("category", sa.Text, nullable=False),
        sa.Column("property", sa.Text, nullable=False),
        sa.Column("products", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("uplift", "low", "high")),
    )
