"""Commands for running a workspace: its settings, its services together, and its backups."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, progress, workspace

if TYPE_CHECKING:
    from copylift.store.backups import Backup

commands = typer.Typer()


@commands.command()
def init(
    only_print: Annotated[bool, typer.Option("--print", help="Print the file, and write nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write the workspace's settings file, with a comment on each setting."""
    from copylift.settings import FILE, default_home
    from copylift.store.settings_file import template, write_template

    if only_print:
        emit({"text": template()}, as_json, template().rstrip())
        return
    path = default_home() / FILE
    created = write_template(path.parent)
    text = f"Wrote {path}." if created else f"{path} is there already, and was left as it is."
    emit({"file": path, "created": created}, as_json, text)


@commands.command()
def settings(as_json: JsonOption = False) -> None:
    """Show the settings in force and where each comes from, without secrets."""
    from copylift.settings import read_settings
    from copylift.store.settings_file import list_settings

    found = list_settings(read_settings())
    width = max(len(setting.name) for setting in found)
    lines = (f"{s.name:<{width}}  {s.source:<11}  {json.dumps(s.value, ensure_ascii=False)}" for s in found)
    emit(found, as_json, "\n".join(lines))


@commands.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The API's.")] = 8400,
    host: Annotated[str, typer.Option(help="The API's. 0.0.0.0 lets other machines in.")] = "127.0.0.1",
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="The API's processes.")] = None,
    dashboard_port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    dashboard_host: Annotated[str, typer.Option(help="Any but loopback needs sign-in.")] = "127.0.0.1",
) -> None:
    """Run the API, the worker and the dashboard, until SIGTERM or Ctrl-C. One that dies is started again."""
    from logging.config import dictConfig

    from copylift_services import logs
    from copylift_services.up.supervisor import supervise

    if port == dashboard_port:
        raise InputError("--port and --dashboard-port must differ.")
    copylift = [sys.executable, "-P", "-m", "copylift_services"]
    counted = [f"--workers={workers}"] if workers else []
    services = {
        "API": [*copylift, "serve", f"--host={host}", f"--port={port}", *counted],
        "worker": [*copylift, "worker"],
        "dashboard": [*copylift, "dashboard", f"--host={dashboard_host}", f"--port={dashboard_port}"],
    }
    with workspace() as opened:  # which upgrades it once, and keeps the private Postgres through restarts
        opened.engine.dispose()
        dictConfig(logs.configuration())
        supervise(services)


@commands.command()
def backup(file: Path, as_json: JsonOption = False) -> None:
    """Write the database and the models to one file. The services may go on running."""
    from copylift.files.output import check_writable
    from copylift.store.backups import back_up

    check_writable(file)
    with workspace() as opened:
        made = back_up(opened, file)
    _report("Backed up", made, as_json)


@commands.command()
def restore(file: Path, as_json: JsonOption = False) -> None:
    """Fill an empty workspace from a backup."""
    from copylift.settings import read_settings
    from copylift.store import restoring

    with progress() as report:
        restored = restoring.restore(read_settings(), file, report)
    _report("Restored", restored, as_json)


@commands.command()
def upload_models(as_json: JsonOption = False) -> None:
    """Copy models that were trained here, before the model store was set, into it."""
    from copylift.store import models

    with workspace() as opened:
        count = models.upload_models(opened)
    emit({"uploaded": count}, as_json, f"Models uploaded: {count:,}.")


def _report(done: str, backup: "Backup", as_json: bool) -> None:
    if backup.missing_models:
        numbers = ", ".join(map(str, backup.missing_models))
        typer.echo(
            f"Warning: the backup lacks these models, whose files are out of reach: {numbers}.", err=True
        )
    text = (
        f"{done} the workspace as of {backup.created_at:%Y-%m-%d %H:%M:%S} UTC. Rows: {backup.rows:,}. "
        f"Models: {backup.models:,}. {backup.file} has {backup.size / 1e6:,.1f} MB."
    )
    emit(backup, as_json, text)
