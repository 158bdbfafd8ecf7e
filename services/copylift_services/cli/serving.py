"""Commands for the server, its keys and its emergency switch."""

import os
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from copylift_services.cli.console import JsonOption, emit, workspace

if TYPE_CHECKING:
    from copylift.access.keys import Key

MOST_DEFAULT_WORKERS = 4

commands = typer.Typer()
keys = typer.Typer(help="Make, list and revoke the server's keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

KeyNumber = Annotated[int, typer.Argument(metavar="NUMBER")]


class ScopeName(StrEnum):
    public = "public"
    secret = "secret"


class Position(StrEnum):
    on = "on"
    off = "off"


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8400,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="By default one a core, from 2 to 4.")
    ] = None,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Serve copy and take events, until SIGTERM or Ctrl-C."""
    from copylift_services.api import server

    with workspace() as opened:
        default = max(2, min(os.cpu_count() or 1, MOST_DEFAULT_WORKERS))
        server.serve(opened, host, port, workers or default, access_log)


@commands.command()
def original(
    position: Annotated[Position | None, typer.Argument()] = None, as_json: JsonOption = False
) -> None:
    """In an emergency, give every visitor the shop's own copy: on or off. Without either, say which it is."""
    from copylift.serving.switch import original_since, set_original_only

    with workspace() as opened, opened.engine.begin() as connection:
        tests = set_original_only(connection, position == "on") if position else []
        since = original_since(connection)
    text = "Visitors get the live copy, tests and exploration."
    if since:
        text = f"Every visitor gets the shop's own copy, since {since:%Y-%m-%d %H:%M} UTC."
    if tests:
        text += f" Both arms see the same text while this is on, which dilutes: {', '.join(tests)}."
    emit({"original_only": since is not None, "since": since, "tests": tests}, as_json, text)


@keys.command()
def create(
    scope: Annotated[ScopeName, typer.Option(help="A public key may be in a page; a secret one never.")],
    name: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    origins: Annotated[
        list[str] | None, typer.Option("--origin", help="A site whose pages may use it: https://shop.example")
    ] = None,
    count_revenue: Annotated[
        bool, typer.Option("--count-revenue", help="Count a public key's orders, which anybody can make up.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a key. It is shown once."""
    from copylift.access.keys import create_key

    with workspace() as opened, opened.engine.begin() as connection:
        key, text = create_key(
            connection, scope.value, name=name, origins=origins or [], count_revenue=count_revenue
        )
    typer.echo(f"Key {key.key_id} is shown only now.", err=True)
    if key.scope == "public" and not key.origins:
        typer.echo(f"Allow your shop's pages with `copylift keys origins {key.key_id} ORIGIN`.", err=True)
    emit({"key": text, **asdict(key)}, as_json, text)


@keys.command("list")
def list_keys(as_json: JsonOption = False) -> None:
    """List the keys, without their texts."""
    from copylift.access.keys import read_keys

    with workspace() as opened, opened.engine.connect() as connection:
        found = read_keys(connection)
    emit(found, as_json, "\n".join(map(_describe, found)) or "There are no keys. Run `copylift keys create`.")


@keys.command()
def origins(
    key_id: KeyNumber,
    allowed: Annotated[list[str], typer.Argument(metavar="ORIGIN...")],
    as_json: JsonOption = False,
) -> None:
    """Replace the sites whose pages may use a public key."""
    from copylift.access.keys import set_origins

    with workspace() as opened, opened.engine.begin() as connection:
        key = set_origins(connection, key_id, allowed)
    emit(key, as_json, _describe(key))


@keys.command()
def revoke(key_id: KeyNumber, as_json: JsonOption = False) -> None:
    """Stop a key from working, on every server, within a second."""
    from copylift.access.keys import revoke_key

    with workspace() as opened, opened.engine.begin() as connection:
        key = revoke_key(connection, key_id)
    emit(key, as_json, _describe(key))


def _describe(key: "Key") -> str:
    notes = [key.name] if key.name != key.hint else []
    notes += key.origins
    if key.scope == "public" and key.count_revenue:
        notes.append("counts revenue")
    if key.revoked_at:
        notes.append(f"revoked {key.revoked_at:%Y-%m-%d}")
    return f"{key.key_id:>4}  {key.hint}...  {key.created_at:%Y-%m-%d}  {', '.join(notes)}".rstrip()
