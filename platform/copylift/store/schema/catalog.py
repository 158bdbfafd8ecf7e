"""Products and their copy."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from copylift.store.schema.base import copy_field, created_at, metadata

products = sa.Table(
    "products",
    metadata,
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    # The shop's own words, as plain text: the source of facts, whatever copy is live.
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("attributes", JSONB, nullable=False),
    # The same words as the shop stores them; null where that is the plain text.
    sa.Column("markup", sa.Text),
    sa.Column("images", JSONB, nullable=False, server_default="[]"),
    sa.Column("locale", sa.Text),
    # By locale or store view: a title, a description and its markup.
    sa.Column("translations", JSONB, nullable=False, server_default="{}"),
    sa.Column("format", sa.Text, nullable=False, server_default="table"),
    # Cells that a file for the shop's importer must carry unchanged.
    sa.Column("shop_fields", JSONB, nullable=False, server_default="{}"),
    # Set while the shop shows a text of ours in place of its own.
    sa.Column("shown_copy_id", sa.Text),
    sa.Column("shown_markup", sa.Text),
    # The import that last changed the product, and a hash of what its file said.
    sa.Column("import_id", sa.Integer),
    sa.Column("digest", sa.Text),
)

copy_versions = sa.Table(
    "copy_versions",
    metadata,
    sa.Column("copy_id", sa.Text, primary_key=True),
    sa.Column("product_id", sa.Text, nullable=False, index=True),
    copy_field(),
    sa.Column("text", sa.Text, nullable=False),  # of artwork, the image's hash
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("model_id", sa.ForeignKey("models.model_id")),
    # Null until the text is checked; `problem` then says why it is held back.
    sa.Column("available", sa.Boolean),
    sa.Column("problem", sa.Text),
    sa.Column("problem_kind", sa.Text),
    # The standing decision (approved, rejected or edited), and the review that made it.
    sa.Column("decision", sa.Text),
    sa.Column("review_id", sa.Integer),
    # The version that a person rewrote to make this one.
    sa.Column("edit_of", sa.Text),
    created_at(),
    sa.Index(
        "ix_copy_versions_short_title",
        sa.text("lower(text)"),
        postgresql_using="hash",
        postgresql_where=sa.text("field = 'short_title'"),
    ),
)

# One act of review, which may decide many texts.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("review_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("reviewer", sa.Text, nullable=False),
    created_at(),
)

# Every decision ever made; none is changed.
review_decisions = sa.Table(
    "review_decisions",
    metadata,
    sa.Column("copy_id", sa.Text, primary_key=True),
    sa.Column("review_id", sa.ForeignKey("reviews.review_id"), primary_key=True),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("edit_id", sa.Text),
)

review_samples = sa.Table(
    "review_samples",
    metadata,
    sa.Column("sample_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("drawn_by", sa.Text, nullable=False),
    sa.Column("threshold", sa.Double, nullable=False),
    # Null while the sample is being read.
    sa.Column("outcome", sa.Text),
    sa.Column("faults", sa.Integer),
    created_at(),
)

# The batch that a sample stands for. A text is in one batch at most, or one could draw until a sample passed.
sampled_copy = sa.Table(
    "sampled_copy",
    metadata,
    sa.Column("copy_id", sa.Text, primary_key=True),
    sa.Column("sample_id", sa.ForeignKey("review_samples.sample_id"), nullable=False),
    sa.Column("drawn", sa.Boolean, nullable=False),
    sa.Index("ix_sampled_copy_sample_id", "sample_id", "drawn"),
)

# The shop's rules for copy and review. The newest row of a name holds.
shop_choices = sa.Table(
    "shop_choices",
    metadata,
    sa.Column("choice_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("value", JSONB, nullable=False),
    sa.Column("chosen_by", sa.Text, nullable=False),
    created_at(),
)

# Every product has a description here. It has another field only while a version of ours is live.
live_copy = sa.Table(
    "live_copy",
    metadata,
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("copy_id", sa.Text, nullable=False),
    copy_field(primary_key=True),
)

copy_sets = sa.Table(
    "copy_sets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    created_at(),
    copy_field(),
)

copy_set_members = sa.Table(
    "copy_set_members",
    metadata,
    sa.Column("copy_set", sa.ForeignKey("copy_sets.name"), primary_key=True),
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("copy_id", sa.Text, nullable=False),
)

# Variant ids, SKUs and barcodes. A product's own id is never among them.
product_aliases = sa.Table(
    "product_aliases",
    metadata,
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("product_id", sa.Text, nullable=False),
    sa.Column("import_id", sa.Integer),
)

# The products that an import listed, changed or not, some thousands a row.
catalog_listings = sa.Table(
    "catalog_listings",
    metadata,
    sa.Column("import_id", sa.ForeignKey("imports.import_id"), primary_key=True),
    sa.Column("batch", sa.Integer, primary_key=True),
    sa.Column("product_ids", ARRAY(sa.Text), nullable=False),
)

# What an import replaced, so that it can be undone. A product that it added has no row.
product_history = sa.Table(
    "product_history",
    metadata,
    sa.Column("import_id", sa.Integer, primary_key=True),
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("earlier", JSONB, nullable=False),
    sa.Column("earlier_live_id", sa.Text),
    sa.Column("later_live_id", sa.Text),  # null where the import left the live copy alone
)

alias_history = sa.Table(
    "alias_history",
    metadata,
    sa.Column("import_id", sa.Integer, primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("product_id", sa.Text, nullable=False),
    sa.Column("earlier_import_id", sa.Integer),
)

exports = sa.Table(
    "exports",
    metadata,
    sa.Column("export_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("format", sa.Text, nullable=False),
    sa.Column("copy_set", sa.Text),
    sa.Column("path", sa.Text, nullable=False),
    created_at(),
)

# The holdout of a product's field ends at its first row here.
exported_copy = sa.Table(
    "exported_copy",
    metadata,
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("export_id", sa.ForeignKey("exports.export_id"), primary_key=True),
    sa.Column("copy_id", sa.Text, nullable=False),
    created_at(),
    copy_field(),
)

# The images whose text has been read, whether or not they had any.
image_readings = sa.Table(
    "image_readings",
    metadata,
    sa.Column("product_id", sa.Text, primary_key=True),
    sa.Column("source", sa.Text, primary_key=True),
    created_at(),
)

# Lines of text read from a product's images. Only a confirmed one is a fact.
image_facts = sa.Table(
    "image_facts",
    metadata,
    sa.Column("fact_id", sa.Integer, sa.Identity(), primary_key=True),
    sa.Column("product_id", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("confidence", sa.Double, nullable=False),
    sa.Column("state", sa.Text, nullable=False, server_default="waiting"),
    sa.Column("decided_by", sa.Text),
    sa.Column("decided_at", sa.DateTime(timezone=True)),
    created_at(),
    sa.UniqueConstraint("product_id", "text", name="image_facts_key"),
)
