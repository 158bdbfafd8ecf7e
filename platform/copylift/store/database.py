"""Engines for copylift's own schema, on a named server or the private one."""

import zlib
from collections.abc import Callable
from typing import Any

import psycopg2
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError

from copylift.errors import InputError, UnavailableError

SCHEMA = APPLICATION = "copylift"
DRIVER = "postgresql+psycopg2"  # SQLAlchemy reads a bare postgresql:// as psycopg 3
DEFAULTS: dict[str, Any] = {
    "fallback_application_name": APPLICATION,
    "client_encoding": "utf8",
    "connect_timeout": 10,
    # Notice in half a minute, not in two hours, that the server's host has vanished.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}
OLDEST_SERVER = 150000

# What a lost, full or restarting server raises, through SQLAlchemy or COPY's own cursor.
OUTAGES = (
    UnavailableError,
    OperationalError,
    InterfaceError,
    psycopg2.OperationalError,
    psycopg2.InterfaceError,
)


def is_outage(error: BaseException | None) -> bool:
    """A server that dies in mid-reply may also show as a bare DatabaseError, or another error's cause."""
    if error is None:
        return False
    return isinstance(error, OUTAGES) or type(error) is psycopg2.DatabaseError or is_outage(error.__cause__)


def parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(
            "COPYLIFT_DATABASE_URL is not a Postgres URL. Write it as "
            "postgresql://user:password@host:5432/database, or unset it to use the private Postgres."
        )
    if "@" in f"{url.host}{url.database}":  # the rest of the password, which errors would show as the host
        raise InputError("The password in COPYLIFT_DATABASE_URL holds an @. Write that as %40.")
    return url.set(drivername=DRIVER)


def connect(url: URL, find_host: Callable[[], str] | None = None) -> Engine:
    """`find_host` is asked at each connection, since a restarted private server has a new socket."""
    engine = create_engine(url, pool_pre_ping=True)

    @event.listens_for(engine, "do_connect")
    def open_connection(_dialect: Any, _record: Any, _args: Any, parameters: dict[str, Any]) -> Any:
        host: dict[str, Any] = {"host": find_host()} if find_host else {}
        try:
            connection = psycopg2.connect(**(DEFAULTS | parameters | host))
        except psycopg2.Error as error:
            address = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
            raise UnavailableError(
                f"Cannot connect to the database at {address}: {str(error).splitlines()[0].strip()}. "
                "Check COPYLIFT_DATABASE_URL and that the server is running."
            ) from None
        _prepare(connection)
        return connection

    return engine


def _prepare(connection: Any) -> None:
    if (
        connection.server_version < OLDEST_SERVER
        or connection.get_parameter_status("server_encoding") != "UTF8"
    ):
        connection.close()
        raise UnavailableError("COPYLIFT_DATABASE_URL must name a UTF8 database on Postgres 15 or later.")
    with connection, connection.cursor() as cursor:
        # A schema of its own lets copylift share a database with a shop's `products` and `events`.
        cursor.execute(
            f"SET search_path = {SCHEMA}; SET timezone = 'UTC'; SET datestyle = 'ISO';"
            " SET work_mem = '128MB';"
            # The server too must notice a vanished host, or that host's locks would outlive it by hours.
            " SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6"
        )


def lock_key(name: str) -> int:
    return zlib.crc32(f"{SCHEMA}.{name}".encode())


def take_turn(connection: Connection, name: str) -> None:
    """Wait for other transactions that took the same name; the turn lasts until this one ends."""
    connection.execute(select(func.pg_advisory_xact_lock(lock_key(name))))


def try_turn(connection: Connection, name: str) -> bool:
    """Take the turn only if it is free."""
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(lock_key(name)))))
