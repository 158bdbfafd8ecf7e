"""Commands for running a workspace: its settings, its services together, and its backups."""

import json
from typing import Annotated

import typer

from copylift_services.cli.console import JsonOption, emit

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
