"""Commands for short titles."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import MapOption

if TYPE_CHECKING:
    from copylift.writing.offering import Drafted

titles = typer.Typer(help="Write short titles for small screens.", no_args_is_help=True)

OutOption = Annotated[Path | None, typer.Option("--out", help="The file to write. A FILE needs one.")]
LimitOption = Annotated[int | None, typer.Option(min=1, help="Write for this many products of the catalog.")]


class Trained(StrEnum):
    mm_gan = "mm-gan"
    t5 = "t5"


class Writing(StrEnum):
    mm_gan = "mm-gan"
    t5 = "t5"
    rules = "rules"


@titles.command()
def train(
    file: Annotated[Path | None, typer.Argument(help="long_title, short_title; tags, image, class.")] = None,
    model: Annotated[Trained, typer.Option(help="MM-GAN measures better.")] = Trained.mm_gan,
    images: Annotated[bool, typer.Option("--images", help="Read the catalog's photographs too.")] = False,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn from pairs of titles or, without a FILE, from the catalog. Winners and edits are added."""
    from copylift.files.tables import parse_column_map
    from copylift.writing.titles.training import train_titles
    from copylift.writing.titles.writer import loses_to_rules

    with workspace() as opened:
        trained = train_titles(
            opened, file, model.value, column_map=parse_column_map(column_map), images=images
        )
    report = trained.report
    lines = training_lines(report)
    if report.get("broken_images"):
        lines.append(f"{report['broken_images']:,} images were left out; {report['first_broken_image']}.")
    if report["held_out"]:
        beside = f", and the rules score {report['rules_score']:.1%}" if report["rules_score"] else ""
        lines.append(
            f"On {report['held_out']:,} held-out pairs its ROUGE-L F1 is {report['score']:.1%}{beside}."
        )
    if loses_to_rules(trained):
        lines.append(
            f"It needs more examples: `titles write` will use the rules unless given --model {model}."
        )
    emit({"model_id": trained.model_id, **report}, as_json, "\n".join(lines))


@titles.command()
def write(
    file: Annotated[Path | None, typer.Argument(help="long_title; tags, image.")] = None,
    out: OutOption = None,
    model: Annotated[Writing | None, typer.Option(help="Without it, the one that scored best.")] = None,
    width: Annotated[
        int | None, typer.Option(min=4, help="For a FILE, in place of the shop's width.")
    ] = None,
    limit: LimitOption = None,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a short title to each row of a FILE or, without one, draft them for the catalog."""
    from copylift.files.tables import parse_column_map
    from copylift.writing.titles.drafts import draft_titles
    from copylift.writing.titles.file import write_file

    name = model.value if model else None
    if file is None:
        if width:
            raise InputError("--width is for a FILE. Set the catalog's with `copylift rules --title-width`.")
        with workspace() as opened:
            drafted = draft_titles(opened, out, name, limit)
        emit(drafted, as_json, drafts_wording(drafted, "keep their own titles, which fit"))
        return
    out = needed_for_file(out, limit)
    with workspace() as opened:
        report = write_file(opened, file, out, name, column_map=parse_column_map(column_map), width=width)
    lines = [f"Wrote {report.written:,} short titles into {out}, with {report.model}."]
    if report.flagged:
        lines.append(f"{report.flagged:,} break a rule for the catalog; the problem column says which.")
    if report.empty:
        lines.append(f"{report.empty:,} rows have no long title.")
    if report.broken_images:
        lines.append(
            f"{report.broken_images:,} rows were written without their images, which cannot be read."
        )
    if report.first_problem:
        lines.append(f"The first is {report.first_problem}.")
    emit(report, as_json, "\n".join(lines))


def needed_for_file(out: Path | None, limit: int | None) -> Path:
    if limit:
        raise InputError("--limit is for the catalog. Leave it out with a FILE.")
    if out is None:
        raise InputError("Name the file to write with --out OUT.csv.")
    return out


def training_lines(report: Mapping[str, Any]) -> list[str]:
    sources = ", ".join(f"{source} {count:,}" for source, count in report["sources"].items())
    lines = [f"Trained {report['model']} on {sum(report['sources'].values()):,} examples ({sources})."]
    if report.get("rejected"):
        lines.append(f"{report['rejected']:,} rows were left out; {report['first_rejected']}.")
    return lines


def drafts_wording(drafted: "Drafted", skipped: str) -> str:
    lines = [
        f"Drafted for {drafted.products - drafted.skipped:,} products with {drafted.model}: "
        f"{drafted.available:,} pass the checks, and {drafted.added:,} are new. See `copylift review`."
    ]
    if drafted.held_for:
        lines.append(f"Held back: {', '.join(f'{n:,} {kind}' for kind, n in drafted.held_for.items())}.")
    if drafted.skipped:
        lines.append(f"{drafted.skipped:,} products {skipped}.")
    if drafted.rejected:
        lines.append(f"{drafted.rejected:,} rows were left out; {drafted.first_rejected}.")
    if drafted.broken_images:
        lines.append(f"{drafted.broken_images:,} photographs could not be read, and were left out.")
    return "\n".join(lines)
