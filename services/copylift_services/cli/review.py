"""Commands for reviewing copy."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift.errors import InputError
from copylift_services.cli import console
from copylift_services.cli.catalog import DryRunOption
from copylift_services.cli.options import MapOption, OutOption
from copylift_services.cli.review_options import (
    AllOption,
    ByOption,
    IdsArgument,
    ModelOption,
    NoteOption,
    OnlyField,
    OriginOption,
    ProductOption,
    SampleOption,
    SetOption,
    State,
    StateOption,
    Switch,
    WordsOption,
    selection,
    transaction,
    whoever,
)
from copylift_services.cli.review_wording import item_lines, sample_line

if TYPE_CHECKING:
    from copylift.catalog.review import Action, Decision

review = typer.Typer(
    help="Approve, edit or reject copy. Nothing reaches a shopper unapproved.", no_args_is_help=True
)


@review.command("list")
def list_texts(
    state: StateOption = State.waiting,
    product: ProductOption = None,
    copy_set: SetOption = None,
    model: ModelOption = None,
    origin: OriginOption = None,
    field: OnlyField = None,
    sample: SampleOption = None,
    containing: WordsOption = None,
    after: Annotated[str | None, typer.Option(metavar="COPY_ID", help="Go on from this text.")] = None,
    limit: int = 20,
    as_json: console.JsonOption = False,
) -> None:
    """Show a page of texts, beside the shop's own."""
    from copylift.catalog.queue import count_queue, read_queue

    chosen = selection(
        state,
        product,
        model,
        copy_set=copy_set,
        origin=origin,
        field=field,
        sample_id=sample,
        containing=containing,
    )
    with transaction() as connection:
        page, total = (
            read_queue(connection, chosen, after=after, limit=limit),
            count_queue(connection, chosen),
        )
    blocks = ["\n".join(item_lines(item)) for item in page.items]
    more = f" Add `--after {page.after}` for more." if page.after else ""
    console.emit(
        asdict(page) | {"total": total},
        as_json,
        "\n\n".join([*blocks, f"{len(blocks):,} of {total:,} texts.{more}"]),
    )


@review.command()
def show(
    copy_id: str,
    out: Annotated[Path | None, typer.Option(help="Save an image here, to look at it.")] = None,
    as_json: console.JsonOption = False,
) -> None:
    """Show one text, with its findings and every decision on it."""
    from copylift.catalog.queue import Selection, read_decisions, read_queue
    from copylift.files.output import explaining_write_errors
    from copylift.store.images import get_image

    with transaction() as connection:
        items = read_queue(connection, Selection(None, copy_ids=[copy_id])).items
        decisions = read_decisions(connection, copy_id)
        image = get_image(connection, items[0].text) if items and out else None
    if not items:
        raise InputError(f"There is no text {copy_id} to review. `copylift review list` gives their ids.")
    if out:
        if image is None:
            raise InputError(f"--out saves an image, and {copy_id} is a text.")
        with explaining_write_errors(out):
            out.write_bytes(image.content)
    history = [
        f"  {past.decided_at:%Y-%m-%d %H:%M} UTC: {past.decision} by {past.reviewer} ({past.method})"
        + "".join(f", {detail}" for detail in (past.edit_id, past.note) if detail)
        for past in decisions
    ]
    console.emit(
        asdict(items[0]) | {"decisions": decisions}, as_json, "\n".join([*item_lines(items[0]), *history])
    )


def _add_deciding_command(action: "Action", done: str, help_text: str) -> None:
    @review.command(action, help=help_text)
    def command(
        copy_ids: IdsArgument = None,
        every: AllOption = False,
        state: StateOption = State.waiting,
        product: ProductOption = None,
        copy_set: SetOption = None,
        model: ModelOption = None,
        origin: OriginOption = None,
        field: OnlyField = None,
        containing: WordsOption = None,
        note: NoteOption = None,
        by: ByOption = None,
        as_json: console.JsonOption = False,
    ) -> None:
        from copylift.catalog.queue import Selection, count_queue
        from copylift.catalog.review import Decision, decide_all

        chosen = selection(
            state, product, model, copy_set=copy_set, origin=origin, field=field, containing=containing
        )
        if every == bool(copy_ids) or (copy_ids and chosen != Selection()):
            raise InputError("Name the texts by their ids, or else add --all and narrow that with options.")
        if copy_ids:
            _decide([Decision(copy_id, action, note=note) for copy_id in copy_ids], by, as_json)
            return
        with transaction() as connection:
            count = decide_all(connection, chosen, action, whoever(by), note)
            drawn = (
                count_queue(connection, replace(chosen, state="waiting", drawn=True))
                if action == "approve"
                else 0
            )
        left = f" Drawn images wait, since each is approved by its id: {drawn:,}." if drawn else ""
        console.emit({done: count}, as_json, f"Texts {done}: {count:,}.{left}")


_add_deciding_command("approve", "approved", "Let texts that passed the checks reach shoppers.")
_add_deciding_command(
    "reject", "rejected", "Keep texts from shoppers. One that is being shown is withdrawn at once."
)


@review.command()
def edit(
    copy_id: str,
    text: Annotated[str, typer.Option(help="The new wording.")],
    note: NoteOption = None,
    by: ByOption = None,
    as_json: console.JsonOption = False,
) -> None:
    """Replace a text with your wording, which is checked, and approved if it passes."""
    from copylift.catalog.review import Decision

    _decide([Decision(copy_id, "edit", text, note)], by, as_json)


def _decide(decisions: list["Decision"], by: str | None, as_json: bool) -> None:
    from copylift.catalog.review import decide
    from copylift.catalog.sampling import open_samples, read_sample

    with transaction() as connection:
        were_open = open_samples(connection)
        outcomes = decide(connection, decisions, whoever(by))
        for outcome in outcomes:
            if outcome.result in ("refused", "conflict"):
                raise InputError(f"{outcome.copy_id}: {outcome.reason}. Nothing was changed.")
        closed = [
            read_sample(connection, key) for key in sorted(set(were_open) - set(open_samples(connection)))
        ]
    lines = [
        f"{outcome.copy_id}: the edit {outcome.edit_id} is held back, since it {outcome.reason}. Edit that "
        f"one."
        if outcome.result == "held"
        else f"{outcome.copy_id}: {outcome.result}{f', now {outcome.edit_id}' if outcome.edit_id else ''}."
        for outcome in outcomes
    ]
    console.emit(
        {"outcomes": outcomes, "samples": closed}, as_json, "\n".join([*lines, *map(sample_line, closed)])
    )


@review.command("export")
def export_sheet(
    out: OutOption,
    state: StateOption = State.waiting,
    product: ProductOption = None,
    copy_set: SetOption = None,
    model: ModelOption = None,
    origin: OriginOption = None,
    field: OnlyField = None,
    sample: SampleOption = None,
    containing: WordsOption = None,
    as_json: console.JsonOption = False,
) -> None:
    """Write texts to a spreadsheet, best as .xlsx."""
    from copylift.catalog.sheets import write_sheet

    chosen = selection(
        state,
        product,
        model,
        copy_set=copy_set,
        origin=origin,
        field=field,
        sample_id=sample,
        containing=containing,
    )
    with console.workspace() as workspace:
        count = write_sheet(workspace, out, chosen)
    advice = (
        "Put approve or reject under `decision`, or change the `text`. Then run `copylift review import`."
    )
    console.emit({"texts": count, "file": out}, as_json, f"Texts written to {out}: {count:,}. {advice}")


@review.command("import")
def import_sheet(
    file: Path,
    column_map: MapOption = None,
    problems: Annotated[
        Path | None, typer.Option(help="Where rows with a problem go; beside the file by default.")
    ] = None,
    by: ByOption = None,
    dry_run: DryRunOption = False,
    as_json: console.JsonOption = False,
) -> None:
    """Enter the decisions and edits of a spreadsheet."""
    from copylift.catalog.sheets import read_sheet
    from copylift.files.tables import parse_column_map

    columns = parse_column_map(column_map)
    with console.workspace() as workspace:
        report = read_sheet(
            workspace, file, whoever(by), column_map=columns, problems_path=problems, dry_run=dry_run
        )
    counts = {name: count for name, count in asdict(report).items() if type(count) is int and count}
    lines = ["Dry run: nothing was written."] if dry_run else []
    lines.append(f"Rows: {', '.join(f'{count:,} {name}' for name, count in counts.items()) or 'none'}.")
    if report.first_problem:
        where = f" All are in {report.problems_file}." if report.problems_file else ""
        lines.append(f"The first problem is in {report.first_problem}.{where}")
    console.emit(report, as_json, "\n".join(lines))


@review.command()
def sample(
    size: Annotated[
        int | None, typer.Option(help="How many to read; by default, enough to allow three faults.")
    ] = None,
    product: ProductOption = None,
    copy_set: SetOption = None,
    model: ModelOption = None,
    origin: OriginOption = None,
    field: OnlyField = None,
    by: ByOption = None,
    as_json: console.JsonOption = False,
) -> None:
    """Draw waiting texts at random. If enough of them are good, the rest of their batch is approved."""
    from copylift.catalog.sampling import draw_sample

    chosen = selection(State.waiting, product, model, copy_set=copy_set, origin=origin, field=field)
    with transaction() as connection:
        drawn = draw_sample(connection, whoever(by), chosen, size)
    advice = f"Read them with `copylift review list --sample {drawn.sample_id}`, or `export` them."
    console.emit(drawn, as_json, f"{sample_line(drawn)} {advice}")


@review.command()
def settings(
    automatic: Annotated[
        Switch | None, typer.Option(help="Approve every text that passes the checks, unread.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The share of good texts that a sample must prove.")
    ] = None,
    by: ByOption = None,
    as_json: console.JsonOption = False,
) -> None:
    """Show or change how the shop reviews. Each choice is kept, with who made it."""
    from copylift.catalog.approval import set_automatic_approval
    from copylift.catalog.choices import read_choice
    from copylift.catalog.sampling import read_threshold, set_threshold

    with transaction() as connection:
        if threshold is not None:
            set_threshold(connection, threshold, whoever(by))
        approved = set_automatic_approval(connection, automatic == Switch.on, whoever(by)) if automatic else 0
        choice, threshold = read_choice(connection, "automatic approval"), read_threshold(connection)
    is_on = bool(choice and choice.value)
    since = f", as {choice.chosen_by} chose on {choice.chosen_at:%Y-%m-%d}" if choice else ""
    lines = [
        f"Automatic approval is {'on' if is_on else 'off'}{since}.",
        f"A sample must prove {threshold:.1%} good.",
    ]
    lines += [f"Waiting texts that are now approved: {approved:,}."] if approved else []
    console.emit(
        {"automatic": is_on, "choice": choice, "threshold": threshold, "approved": approved},
        as_json,
        "\n".join(lines),
    )


@review.command()
def status(
    product: ProductOption = None,
    copy_set: SetOption = None,
    model: ModelOption = None,
    origin: OriginOption = None,
    field: OnlyField = None,
    as_json: console.JsonOption = False,
) -> None:
    """What waits, the available rates by checks and by people, and the newest samples."""
    from copylift.catalog.rates import read_rates
    from copylift.catalog.sampling import read_samples

    with transaction() as connection:
        rates = read_rates(
            connection, selection(State.any, product, model, copy_set=copy_set, origin=origin, field=field)
        )
        samples = read_samples(connection, 5)
    counted = {
        "Texts": rates.states,
        "Held back for": rates.held_for,
        "Approved unread": rates.approved_unread,
    }
    lines = [
        f"{label}: {', '.join(f'{n:,} {name}' for name, n in counts.items())}."
        for label, counts in counted.items()
        if counts
    ]
    if rates.checked:
        lines.append(
            f"Available by the checks: {rates.passed:,} of {rates.checked:,} ({rates.rate_by_checks:.1%})."
        )
    if rates.read:
        lines.append(
            f"Available by people: {rates.accepted:,} of {rates.read:,} read ({rates.rate_by_people:.1%})."
        )
    console.emit(
        asdict(rates) | {"samples": samples}, as_json, "\n".join([*lines, *map(sample_line, samples)])
    )
