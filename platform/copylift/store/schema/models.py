"""Trained models."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from copylift.store.schema.base import created_at, metadata

models = sa.Table(
    "models",
    metadata,
    sa.Column("model_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("folder", sa.Text, nullable=False, unique=True),
    sa.Column("parent_id", sa.ForeignKey("models.model_id")),
    # Names the step that asked for the model, which finds it again after a kill.
    sa.Column("made_for", sa.Text, unique=True),
    sa.Column("report", JSONB, nullable=False),
    # False for a model that did worse than its parent, and is kept only as a record.
    sa.Column("promoted", sa.Boolean, nullable=False, server_default=sa.true()),
    created_at(),
    # A restored model counts as the newest until another is trained.
    sa.Column("restored_at", sa.DateTime(timezone=True)),
    # Its files are gone. A writer's training texts stay, so that its copy can still be traced.
    sa.Column("pruned_at", sa.DateTime(timezone=True)),
    sa.Column("lessons", sa.LargeBinary),
)
