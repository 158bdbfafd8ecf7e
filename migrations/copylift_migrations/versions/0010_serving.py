"""API keys, the event inbox, and the triggers that tell servers what to reload."""

import secrets

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0010"
down_revision = "0009"

MOMENT = sa.DateTime(timezone=True)

# For each table: the topic of its changes, the column to note, and the statements that can change an answer.
ANY = ("INSERT", "UPDATE", "DELETE")
ROWS = {
    "products": ("products", "product_id", ANY),
    "product_aliases": ("aliases", "alias", ANY),
    "copy_versions": ("versions", "copy_id", ("UPDATE", "DELETE")),
    "live_copy": ("pointers", "product_id", ANY),
    "copy_set_members": ("pointers", "product_id", ANY),
    "shipped_copy": ("pointers", "product_id", ("UPDATE",)),
    "exported_copy": ("pointers", "product_id", ANY),
}
RULES = ("api_keys", "serving", "experiments", "explorations", "exploration_periods")

NOTE = """
CREATE FUNCTION note_serving_change() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    ids text[];
BEGIN
    IF TG_ARGV[0] <> 'rules' THEN
        EXECUTE 'SELECT array_agg(' || quote_ident(TG_ARGV[1]) || ') FROM changed' INTO ids;
        IF ids IS NULL THEN
            RETURN NULL;
        END IF;
    END IF;
    INSERT INTO serving_changes
    VALUES (pg_current_xact_id()::text::bigint, TG_ARGV[0], ids, clock_timestamp());
    IF current_setting('transaction_isolation') = 'read committed' THEN
        DELETE FROM serving_changes WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM serving_changes WHERE noted_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED
        ));
    END IF;
    RETURN NULL;
END $$
"""


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("key_id", sa.Integer, sa.Identity(), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "scope", "hint")),
        sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
        sa.Column("origins", ARRAY(sa.Text), nullable=False),
        sa.Column("count_revenue", sa.Boolean, nullable=False),
        sa.Column("revoked_at", MOMENT),
        sa.Column("created_at", MOMENT, nullable=False, server_default=sa.func.now()),
    )
    serving = op.create_table(
        "serving",
        sa.Column("only_row", sa.Boolean, primary_key=True, server_default=sa.true()),
        sa.Column("ticket_secret", sa.LargeBinary, nullable=False),
        sa.Column("original_since", MOMENT),
        sa.CheckConstraint("only_row", name="serving_only_row"),
    )
    op.execute(serving.insert().values(ticket_secret=secrets.token_bytes(32)))
    op.create_table(
        "event_inbox",
        sa.Column("batch_id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("events", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("problem", sa.Text),
        sa.Column("created_at", MOMENT, nullable=False, server_default=sa.func.now()),
    )
    op.create_table(
        "serving_changes",
        sa.Column("transaction_id", sa.BigInteger, nullable=False, index=True),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("ids", ARRAY(sa.Text)),
        sa.Column("noted_at", MOMENT, nullable=False, index=True),
    )
    # Postgres's own compression would take longer than the writes.
    op.execute("ALTER TABLE event_inbox ALTER content SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE serving_changes ALTER ids SET STORAGE EXTERNAL")
    op.execute(NOTE)
    for table, (topic, column, statements) in ROWS.items():
        for statement in statements:
            rows = "OLD" if statement == "DELETE" else "NEW"
            op.execute(
                f"CREATE TRIGGER note_{statement} AFTER {statement} ON {table} REFERENCING {rows} TABLE AS "
                f"changed FOR EACH STATEMENT EXECUTE FUNCTION note_serving_change('{topic}', '{column}')"
            )
    for table in RULES:
        op.execute(
            f"CREATE TRIGGER note_rules AFTER INSERT OR UPDATE OR DELETE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION note_serving_change('rules')"
        )
