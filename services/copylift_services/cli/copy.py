"""Commands for the copy of any field: adding it, testing it, and seeing what is live."""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift_services.cli import console
from copylift_services.cli.options import FieldChoice, FieldOption
from copylift_services.cli.readouts import columns
from copylift_services.cli.review_options import (
    ModelOption,
    OriginOption,
    ProductOption,
    SetOption,
    State,
    selection,
    transaction,
)
from copylift_services.cli.review_wording import item_lines

if TYPE_CHECKING:
    from polars import DataFrame


commands = typer.Typer(help="Add, test and list descriptions, short titles and images.", no_args_is_help=True)

SHOWN = 50
TableOption = Annotated[Path | None, typer.Option(help=f"Write every row to a file; {SHOWN} are printed.")]


@commands.command()
def add(
    product: Annotated[str, typer.Argument(help="Its id, or a SKU.")],
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    field: FieldOption = FieldChoice.description,
    as_json: console.JsonOption = False,
) -> None:
    """Add texts that you type. They are checked, and then wait for review."""
    from copylift.catalog.candidates import add_typed

    with transaction() as connection:
        items = add_typed(connection, product, texts, field)
    console.emit({"items": items}, as_json, "\n\n".join("\n".join(item_lines(item)) for item in items))


@commands.command("test")
def make_test(
    key: str,
    field: FieldOption = FieldChoice.description,
    variants: Annotated[int, typer.Option(help="Arms beside the live copy, each with other versions.")] = 1,
    product: ProductOption = None,
    copy_set: SetOption = None,
    model: ModelOption = None,
    origin: OriginOption = None,
    visitors: Annotated[
        int | None, typer.Option(help="Its size; by default, from the shop's history.")
    ] = None,
    drawn: Annotated[bool, typer.Option("--drawn", help="Drawn images, though uploads wait too.")] = False,
    start: Annotated[bool, typer.Option("--start", help="Start it at once.")] = False,
    as_json: console.JsonOption = False,
) -> None:
    """Make a test of a field's approved versions against the live copy."""
    from copylift.catalog.queue import Selection, count_queue
    from copylift.events.rollups import refreshed
    from copylift.experiments import lifecycle
    from copylift.experiments.proposing import propose_test

    chosen = selection(State.approved, product, model, copy_set=copy_set, origin=origin, drawn=drawn or None)
    with console.workspace() as workspace, refreshed(workspace) as connection:
        made = propose_test(connection, key, field, chosen, variants, visitors=visitors)
        made = lifecycle.start(connection, key) if start else made
        sets = {arm.name: Selection("approved", copy_set=arm.copy_set) for arm in made.plan.arms[1:]}
        products = {name: count_queue(connection, members) for name, members in sets.items()}
        drawings = sum(count_queue(connection, replace(members, drawn=True)) for members in sets.values())
    lines = [
        f"{key} is {'running' if start else 'a draft'}, on {made.plan.primary}. Products by arm: "
        + ", ".join(f"{name} {count:,}" for name, count in products.items())
        + "."
    ]
    if drawings:
        lines.append(
            f"Drawn images: {drawings:,}. They are tested only where a page has data-copylift-drawn."
        )
    if not start:
        lines.append(f"`copylift experiment start {shlex.quote(key)}` starts it.")
    result = {
        "key": key,
        "status": made.status,
        "plan": made.plan.model_dump(mode="json"),
        "products": products,
    }
    console.emit(result, as_json, "\n".join(lines))


@commands.command()
def live(
    field: FieldOption = FieldChoice.description, out: TableOption = None, as_json: console.JsonOption = False
) -> None:
    """List the live copy. A product without a short title or image here shows the shop's own."""
    from copylift.catalog.copy import read_copy

    with transaction() as connection:
        _list(read_copy(connection, field=field), out, as_json)


@commands.command()
def winners(
    field: FieldOption = FieldChoice.description, out: TableOption = None, as_json: console.JsonOption = False
) -> None:
    """List the live copy that was shipped as a test's winner."""
    from copylift.experiments.winners import read_winners

    with transaction() as connection:
        _list(read_winners(connection, field), out, as_json)


@commands.command()
def score_titles(
    product: ProductOption = None, out: TableOption = None, as_json: console.JsonOption = False
) -> None:
    """Score the short titles in review by the uplift model. That is a guess, and no measurement."""
    from copylift.uplift.titles import MEANING, score_short_titles

    with console.workspace() as workspace:
        scores = score_short_titles(workspace, product)
    typer.echo(MEANING, err=True)
    _list(scores, out, as_json)


@commands.command()
def simulate(
    seed: Annotated[int, typer.Option(min=0)] = 0,
    no_effect: Annotated[bool, typer.Option("--no-effect", help="Shoppers ignore titles.")] = False,
    as_json: console.JsonOption = False,
) -> None:
    """Run a test of short titles to its verdict in a simulated shop, in a new workspace of its own."""
    from copylift.settings import read_settings
    from copylift.simulation.listings import run_title_test
    from copylift.store.workspace import create_home, open_workspace

    settings = read_settings()
    create_home(settings)
    home = Path(tempfile.mkdtemp(prefix="simulated-listings-", dir=settings.home))
    with open_workspace(settings.apart(home.name)) as workspace:
        trial = run_title_test(workspace, seed=seed, no_effect=no_effect)
    text = (
        f"Simulated. {trial.readout.sentence} The true lift is {trial.true_lift:+.1%}. To see it:\n\n"
        f"  COPYLIFT_HOME={shlex.quote(str(home))} COPYLIFT_DATABASE_URL= copylift dashboard"
    )
    console.emit(vars(trial) | {"home": home}, as_json, text)


def _list(rows: "DataFrame", out: Path | None, as_json: bool) -> None:
    from copylift.files.output import write_table

    if out:
        write_table([rows], out)
    first = rows.head(0 if out else SHOWN)
    cells = [
        [f"{cell:+.1%}" if isinstance(cell, float) else str(cell)[:70].replace("\n", " ") for cell in row]
        for row in first.rows()
    ]
    table = [columns([rows.columns, *cells])] if cells else []
    closing = (
        f"Rows written to {out}: {rows.height:,}." if out else f"{first.height:,} of {rows.height:,} rows."
    )
    console.emit(
        {"total": rows.height, "rows": first.to_dicts(), "file": out}, as_json, "\n".join([*table, closing])
    )
