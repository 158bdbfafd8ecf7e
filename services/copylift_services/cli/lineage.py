"""Commands that trace a text, and go back to earlier copy or models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.review_options import ByOption, transaction, whoever

if TYPE_CHECKING:
    from copylift.loop.tracing import Trace

commands = typer.Typer()
models = typer.Typer(help="List the trained models, and go back to an earlier one.", no_args_is_help=True)


@commands.command()
def trace(
    wanted: Annotated[str, typer.Argument(metavar="PRODUCT_OR_COPY_ID")],
    texts: Annotated[
        Path | None, typer.Option(help="Write its writers' training texts to this file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say which model wrote a text, what that learnt from, who approved it, and which test shipped it."""
    from copylift.files.output import write_table
    from copylift.loop import tracing

    with workspace() as opened:
        with opened.engine.connect() as connection:
            found = tracing.trace(connection, wanted)
        if texts:
            write_table([tracing.read_training_texts(opened, found)], texts)
    emit(found, as_json, "\n\n".join(map(_describe, found)))


def _describe(found: "Trace") -> str:
    state = "live" if found.live else "not live"
    lines = [f"{found.copy_id}, the {found.field} of {found.product_id}, is {state}:", f"  {found.text}"]
    lines.append(f"{found.created_at:%Y-%m-%d}  Its origin is {found.origin}.")
    lines += [f"            A person made it by editing {copy_id}." for copy_id in found.edit_of]
    for place, writer in enumerate(found.writers):
        learnt = ", ".join(f"{count:,} {source}" for source, count in writer.sources.items())
        lines.append(
            f"{writer.trained_at:%Y-%m-%d}  {'That began as' if place else 'It was written by'} model "
            f"{writer.model_id}{f', trained on {learnt} texts' if learnt else ''}."
        )
    lines += [f"{d.at:%Y-%m-%d}  It was {d.decision} by {d.reviewer} ({d.method})." for d in found.decisions]
    for ship in found.ships:
        undone = " It has been rolled back." if ship.status == "rolled_back" else ""
        by = f" by {ship.by}" if ship.by else ""
        lines.append(f"{ship.at:%Y-%m-%d}  {ship.experiment} was shipped{by}. {ship.verdict or ''}{undone}")
    return "\n".join(lines)


@commands.command("restore-copy")
def restore_copy(
    copy_set: Annotated[
        str | None, typer.Argument(help="The copy set to make live, such as round-2.")
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="KEY", help="Instead, roll back this test and all shipped since.")
    ] = None,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make earlier copy live again, without a test."""
    from copylift.loop.restoring import restore_before, restore_copy_set

    if (copy_set is None) == (before is None):
        raise InputError("Name a copy set or give --before KEY, and not both.")
    with transaction() as connection:
        connection.execution_options(actor=whoever(by))
        if before is not None:
            undone = restore_before(connection, before)
            result, text = {"rolled_back": undone}, f"Rolled back {', '.join(undone)}."
        else:
            key = restore_copy_set(connection, copy_set or "")
            result, text = (
                {"shipped": [key]},
                f"It is live. `copylift experiment rollback {key}` undoes that.",
            )
    emit(result, as_json, text)


@models.command("list")
def list_models(as_json: JsonOption = False) -> None:
    """List the models, and which of each kind is in use."""
    from copylift.store.models import Kind, find_model, read_models

    rows = []
    with transaction() as connection:
        for kind in get_args(Kind):
            in_use = find_model(connection, kind)
            for model in read_models(connection, kind):
                state = "pruned" if model.pruned_at else "kept" if model.promoted else "held back"
                state = "in use" if model == in_use else state
                rows.append({"model_id": model.model_id, "kind": kind, "state": state, "for": model.made_for})
    lines = ("{model_id:>5}  {kind:<12}  {state:<9}  ".format(**row) + (row["for"] or "") for row in rows)
    emit(rows, as_json, "\n".join(map(str.rstrip, lines)) or "No model has been trained.")


@models.command()
def restore(model: int, as_json: JsonOption = False) -> None:
    """Use this model from now on, until another of its kind is trained."""
    from copylift.loop.restoring import restore_model

    with transaction() as connection:
        kind = restore_model(connection, model)
    emit({"model_id": model, "kind": kind}, as_json, f"Model {model} is now the {kind} model in use.")
