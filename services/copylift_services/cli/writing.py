"""Commands for the writer."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import OutOption

if TYPE_CHECKING:
    from copylift.store.models import Model

writer = typer.Typer(help="Fine-tune T5.", no_args_is_help=True)
commands = typer.Typer()


@writer.command()
def train(
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Learn from the catalog, even if sales or reviews could teach.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Train a writer on top-uplift texts and reviews or, before there are any, on the catalog."""
    from copylift.writing.training import train_writer

    with workspace() as opened:
        model = train_writer(opened, fresh=fresh)
    lines = [_summary(model)]
    if removed := sum(model.report["removed"].values()):
        lines.append(f"{removed:,} unfit training texts were left out.")
    if unasked := model.report.get("teacher_unasked"):
        lines.append(f"COPYLIFT_TEACHER_SPENDING_LIMIT left {unasked:,} texts unasked for.")
    emit(_record(model), as_json, "\n".join(lines))


@writer.command("list")
def list_writers(as_json: JsonOption = False) -> None:
    """Show each writer's data, parent and scores."""
    from copylift.store.models import read_models

    with workspace() as opened, opened.engine.connect() as connection:
        models = read_models(connection, "writer")
    text = "\n".join(map(_summary, models)) or "There is no writer yet. Run `copylift writer train`."
    emit([_record(model) for model in models], as_json, text)


def _record(model: "Model") -> dict[str, Any]:
    return {"model": model.model_id, "parent": model.parent_id, "promoted": model.promoted, **model.report}


def _summary(model: "Model") -> str:
    report = model.report
    start = f"writer {model.parent_id}" if model.parent_id else report.get("base_model", "a pretrained model")
    sources = ", ".join(f"{count:,} {source}" for source, count in report.get("sources", {}).items())
    sentences = [f"Writer {model.model_id} is {start}, tuned on {sources or 'the catalog'} texts."]
    if (scores := report.get("scores")) and scores["truthful"] is not None:
        sentences.append(
            f"Of its first drafts, {scores['truthful']:.1%} pass "
            f"and {scores['variety']:.1%} are clearly different."
        )
    if not model.promoted:
        sentences.append(f"It is not in use: it {report.get('held_back') or 'is of an earlier release'}.")
    return " ".join(sentences)


@commands.command()
def write(
    out: OutOption,
    limit: Annotated[int | None, typer.Option(min=1, help="Write for this many products only.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Draft and check several descriptions for each product that is new or changed."""
    from copylift.files.output import check_writable
    from copylift.writing.drafts_file import write_drafts

    check_writable(out)
    with workspace() as opened:
        report = write_drafts(opened, out, limit)
    lines = [f"Wrote {report.texts:,} drafts for {report.products - report.skipped:,} products into {out}."]
    if report.unchanged:
        lines.append(f"{report.unchanged:,} products are unchanged, and keep their drafts.")
    if report.available_rate is not None:
        lines.append(f"{report.available_rate:.1%} pass the checks; the file says why the rest do not.")
    if report.first_pass_rate is not None:
        lines.append(f"Before any retry, {report.first_pass_rate:.1%} passed.")
    if report.skipped:
        lines.append(f"{report.skipped:,} products got none, for want of facts that the writer can use.")
    emit(report, as_json, "\n".join(lines))
