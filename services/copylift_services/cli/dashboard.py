"""The command that serves the dashboard."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def dashboard(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    host: Annotated[str, typer.Option(help="Any address but loopback needs sign-in.")] = "127.0.0.1",
) -> None:
    """Serve the dashboard, until SIGTERM or Ctrl-C."""
    from copylift.store.workspace import open_workspace
    from copylift_dashboards import server
    from copylift_dashboards.parts.frame import settings_in_force

    with open_workspace(settings_in_force()) as workspace:
        typer.echo(f"The dashboard is at {server.prepare(workspace, host, port)}", err=True)
        server.serve(workspace, host, port)
