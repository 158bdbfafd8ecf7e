"""The entry point, and the tree of commands."""

import sys

import typer

from copylift.errors import CopyliftError
from copylift_services.cli import (
    artwork,
    catalog,
    checks,
    copy,
    dashboard,
    demo,
    events,
    experiments,
    facts,
    keywords,
    lineage,
    loop,
    review,
    running,
    serving,
    shop,
    titles,
    uplift,
    worker,
    writing,
)
from copylift_services.cli.console import printable

app = typer.Typer(
    help="Find the product copy that sells, prove it, and learn to write more of it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
imports = typer.Typer(help="Load a shop's files.", no_args_is_help=True)
imports.add_typer(catalog.imports)
imports.add_typer(checks.imports)
imports.add_typer(events.imports)
imports.add_typer(uplift.imports)

app.add_typer(demo.commands)
app.add_typer(dashboard.commands)
app.add_typer(loop.commands)
app.add_typer(imports, name="import")
app.add_typer(loop.loop, name="loop")
app.add_typer(uplift.commands, name="uplift")
app.add_typer(writing.writer, name="writer")
app.add_typer(writing.commands)
app.add_typer(titles.titles, name="titles")
app.add_typer(keywords.keywords, name="keywords")
app.add_typer(artwork.artwork, name="artwork")
app.add_typer(checks.commands)
app.add_typer(review.review, name="review")
app.add_typer(copy.commands, name="copy")
app.add_typer(facts.commands, name="facts")
app.add_typer(catalog.commands)
app.add_typer(events.commands)
app.add_typer(experiments.commands)
app.add_typer(serving.commands)
app.add_typer(worker.commands)
app.add_typer(worker.jobs, name="jobs")
app.add_typer(worker.notices, name="notices")
app.add_typer(lineage.commands)
app.add_typer(lineage.models, name="models")
app.add_typer(running.commands)
app.add_typer(shop.commands)


def main() -> None:
    try:
        app(prog_name="copylift")
    except CopyliftError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2)
