"""Commands for copy from keywords."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import MapOption
from copylift_services.cli.titles import (
    LimitOption,
    OutOption,
    drafts_wording,
    needed_for_file,
    training_lines,
)

keywords = typer.Typer(help="Write copy from keywords.", no_args_is_help=True)


class Name(StrEnum):
    t5 = "t5"
    cross_gru = "cross-gru"


@keywords.command()
def train(
    file: Annotated[Path | None, typer.Argument(help="text; keywords.")] = None,
    model: Annotated[Name, typer.Option(help="Cross-GRU measures better.")] = Name.cross_gru,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn from a FILE of texts or, without one, from the catalog. Winners and edits are added."""
    from copylift.files.tables import parse_column_map
    from copylift.writing.keywords.training import train_keywords

    with workspace() as opened:
        trained = train_keywords(opened, file, model.value, column_map=parse_column_map(column_map))
    report = trained.report
    lines = training_lines(report)
    if scores := report["scores"]:
        lines.append(
            f"On {report['held_out']:,} held-out texts it uses {scores['keywords_used']:.1%} of keywords, "
            f"with a BLEU-4 of {scores['bleu4']:.1%}."
        )
    emit({"model_id": trained.model_id, **report}, as_json, "\n".join(lines))


@keywords.command()
def write(
    file: Annotated[Path | None, typer.Argument(help="keywords; with --catalog, product_id.")] = None,
    out: OutOption = None,
    words: Annotated[
        str | None, typer.Option("--keywords", help="Print a text for these, with commas.")
    ] = None,
    catalog: Annotated[bool, typer.Option("--catalog", help="Offer the FILE's texts for review.")] = False,
    model: Annotated[Name | None, typer.Option(help="Without it, the one that scored best.")] = None,
    limit: LimitOption = None,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a text to each row of a FILE or, without one, draft from the catalog's attributes."""
    from copylift.files.tables import parse_column_map
    from copylift.writing.keywords.drafts import draft_from_attributes, draft_from_file
    from copylift.writing.keywords.file import write_file
    from copylift.writing.keywords.writer import KeywordWriter

    name, columns = model and model.value, parse_column_map(column_map)
    if words is not None and (file or out or catalog or limit):
        raise InputError("--keywords prints one text. Give it without a FILE, --out, --catalog or --limit.")
    with workspace() as opened:
        if words is not None:
            one = KeywordWriter(opened, name).write_one(words)
            emit(one, as_json, one.text + f"\nNot used: {', '.join(one.unused)}." * bool(one.unused))
        elif file is None:
            drafted = draft_from_attributes(opened, out, name, limit)
            emit(drafted, as_json, drafts_wording(drafted, "give no keywords"))
        elif catalog:
            drafted = draft_from_file(opened, file, out, name, limit, columns)
            emit(drafted, as_json, drafts_wording(drafted, "give no keywords"))
        else:
            report = write_file(opened, file, needed_for_file(out, limit), name, columns)
            lines = [f"Wrote {report.written:,} texts into {out}, with {report.model}."]
            if report.keywords_used is not None:
                lines.append(f"They use {report.keywords_used:.1%} of the keywords.")
            if report.first_problem:
                lines.append(f"{report.rows - report.written:,} rows got none; {report.first_problem}.")
            emit(report, as_json, "\n".join(lines))
