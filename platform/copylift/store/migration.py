"""Bringing a database up to this release's schema."""

from collections.abc import Callable
from importlib.resources import files

from psycopg2.errors import InsufficientPrivilege
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import ProgrammingError

from copylift.errors import UnavailableError
from copylift.store.database import SCHEMA, take_turn

PACKAGE = "copylift_migrations"


def revisions() -> list[str]:
    """Read from file names, because importing Alembic would slow every command."""
    return sorted(file.name[:4] for file in (files(PACKAGE) / "versions").iterdir() if file.name[0].isdigit())


def upgrade(engine: Engine, back_up: Callable[[], None] | None = None) -> None:
    """`back_up` is called before an existing database changes, by just one of those who come together."""
    newest = revisions()[-1]
    with engine.begin() as connection:
        if readable_revision(connection) == newest:
            return
        take_turn(connection, "migration")
        if back_up and readable_revision(connection) not in (None, newest):
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            back_up()
        migrate(connection)


def readable_revision(connection: Connection) -> str | None:
    """None for a database that copylift has not used."""
    # Not to_regclass, whose cache may not know of a table that another session has just made.
    has_table = "SELECT 1 FROM pg_tables WHERE schemaname = :name AND tablename = 'alembic_version'"
    if connection.scalar(text(has_table), {"name": SCHEMA}) is None:
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {SCHEMA}.alembic_version"))
    if revision is not None and revision not in revisions():
        raise UnavailableError(
            f"A newer copylift wrote this database (revision {revision}). Upgrade copylift."
        )
    return revision


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{PACKAGE}:")
    try:
        if not connection.scalar(text("SELECT 1 FROM pg_namespace WHERE nspname = :name"), {"name": SCHEMA}):
            connection.execute(text(f"CREATE SCHEMA {SCHEMA}"))
        command.upgrade(config, revision)
    except ProgrammingError as error:
        if not isinstance(error.orig, InsufficientPrivilege):
            raise
        raise UnavailableError(
            f"The role in COPYLIFT_DATABASE_URL may not create copylift's tables. Grant it CREATE on the "
            f"database, or make it the owner of a schema named {SCHEMA}."
        ) from None
