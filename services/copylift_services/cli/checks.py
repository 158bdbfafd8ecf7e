"""Commands for checking texts, and for the shop's rules."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift.errors import InputError
from copylift_services.cli import console
from copylift_services.cli.catalog import DryRunOption
from copylift_services.cli.options import FieldChoice, FieldOption, MapOption
from copylift_services.cli.review_options import ByOption, whoever

if TYPE_CHECKING:
    from copylift.catalog.candidates import CheckReport
    from copylift.catalog.rechecking import Recheck

imports = typer.Typer()
commands = typer.Typer()

TEXTS = "A table of product_id and text. A SKU will do for the product."


@imports.command("candidates")
def import_candidates(
    file: Annotated[Path, typer.Argument(help=TEXTS)],
    field: FieldOption = FieldChoice.description,
    column_map: MapOption = None,
    copy_set: Annotated[
        str | None, typer.Option(help="Also put each product's first fit text in a new copy set, to test it.")
    ] = None,
    generated: Annotated[
        bool, typer.Option("--generated", help="A model wrote them; exports will say so.")
    ] = False,
    complete: Annotated[
        bool,
        typer.Option("--complete", help="Append the size, care and safety statements that a text lacks."),
    ] = False,
    rejects: Annotated[
        Path | None, typer.Option(help="Where rejected rows go; beside the file by default.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: console.JsonOption = False,
) -> None:
    """Load descriptions or short titles written elsewhere. They are checked, and then wait for review."""
    from copylift.catalog import candidates
    from copylift.files.tables import parse_column_map

    columns = parse_column_map(column_map)
    with console.workspace() as workspace:
        report = candidates.import_candidates(
            workspace,
            file,
            column_map=columns,
            field=field,
            copy_set=copy_set,
            generated=generated,
            complete=complete,
            rejects_path=rejects,
            dry_run=dry_run,
        )
    lines = ["Dry run: nothing was written."] if dry_run else []
    lines += [f"Texts added: {report.added:,}. Known already: {report.known:,}.", *_check_lines(report)]
    if "dropped" in report.held_for and not complete:
        lines.append("--complete appends the statements that a text drops.")
    if report.rejected:
        where = f" They are in {report.rejects_file}." if report.rejects_file else ""
        lines.append(f"Rejected rows: {report.rejected:,}, the first being {report.first_rejected}.{where}")
    if report.copy_set_products:
        lines.append(f"Products in the copy set {copy_set}: {report.copy_set_products:,}.")
    if report.waiting:
        lines.append(f"Waiting for review: {report.waiting:,}. See `copylift review list`.")
    console.emit(report, as_json, "\n".join(lines))


@commands.command("check")
def check(
    file: Annotated[Path | None, typer.Argument(help=TEXTS)] = None,
    out: Annotated[Path | None, typer.Option(help="Write the rows with their verdicts and findings.")] = None,
    field: FieldOption = FieldChoice.description,
    column_map: MapOption = None,
    stored: Annotated[bool, typer.Option("--stored", help="Check the workspace's own texts again.")] = False,
    as_json: console.JsonOption = False,
) -> None:
    """Check a file of texts against the catalog and the shop's rules, and store nothing."""
    from copylift.catalog.candidates import check_file
    from copylift.catalog.rechecking import recheck_all
    from copylift.files.tables import parse_column_map

    if stored == (file is not None) or (stored and out):
        raise InputError("Give either a FILE to check, or --stored alone.")
    with console.workspace() as workspace:
        if file:
            report = check_file(workspace, file, out, parse_column_map(column_map), field)
            console.emit(report, as_json, "\n".join(_check_lines(report)))
            return
        with workspace.engine.begin() as connection:
            outcome = recheck_all(connection, workspace.progress, spread=workspace.spread)
    console.emit(outcome, as_json, recheck_line(outcome))


def _phrases(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="PHRASE", help=f"{help_text}; may be repeated.")
    return option


@commands.command("rules")
def rules(
    ban: Annotated[list[str] | None, _phrases("No text may say this")] = None,
    ban_file: Annotated[Path | None, typer.Option(help="Ban every `phrase` of a table.")] = None,
    require: Annotated[list[str] | None, _phrases("Every description must say this")] = None,
    prove: Annotated[list[str] | None, _phrases("The shop can prove this of every product")] = None,
    drop: Annotated[list[str] | None, _phrases("Take this off its list")] = None,
    fewest_words: Annotated[int | None, typer.Option(help="In a description.")] = None,
    most_characters: Annotated[int | None, typer.Option(help="In a description.")] = None,
    title_width: Annotated[
        int | None, typer.Option(help="Of a short title; a Chinese character takes 2.")
    ] = None,
    by: ByOption = None,
    dry_run: DryRunOption = False,
    as_json: console.JsonOption = False,
) -> None:
    """Show or change the shop's own rules for copy. Texts that break them are withdrawn at once."""
    from copylift.catalog.rules import RuleChange, change_rules, read_phrases

    banned = [*(ban or ()), *(read_phrases(ban_file) if ban_file else ())]
    change = RuleChange(
        banned, require or (), prove or (), drop or (), fewest_words, most_characters, title_width
    )
    with console.workspace() as workspace, workspace.engine.connect() as connection:
        policy, outcome = change_rules(connection, change, whoever(by), workspace.progress, workspace.spread)
        if not dry_run:
            connection.commit()
    lists = {"Banned": policy.banned, "Required": policy.required, "Proven": policy.proven}
    lines = ["Dry run: nothing was written."] if dry_run else []
    lines += [f"{name}: {'; '.join(phrases) or 'nothing'}" for name, phrases in lists.items()]
    lines.append(f"Length: from {policy.fewest_words:,} words to {policy.most_characters:,} characters")
    lines.append(f"Width of a short title: {policy.title_width}")
    if outcome.withdrawn or outcome.reinstated:
        lines.append(recheck_line(outcome))
    console.emit(asdict(policy) | asdict(outcome), as_json, "\n".join(lines))


def _check_lines(report: "CheckReport") -> Iterator[str]:
    rate = "" if report.available_rate is None else f" ({report.available_rate:.1%})"
    yield f"Passed the checks: {report.available:,} of {report.texts:,}{rate}."
    if report.held_for:
        yield f"Held back: {', '.join(f'{count:,} {kind}' for kind, count in report.held_for.items())}."
        yield from (f"- {example}" for example in report.examples)


def recheck_line(outcome: "Recheck") -> str:
    exported = " `copylift export` replaces any that the shop shows." if outcome.withdrawn else ""
    return f"Texts withdrawn: {outcome.withdrawn:,}. Available again: {outcome.reinstated:,}.{exported}"
