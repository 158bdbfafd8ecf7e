"""What the writers of short titles and of keyword copy share: held-out examples, and which model writes."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, Literal, cast, get_args

import polars as pl

from copylift.catalog.feedback import read_feedback
from copylift.errors import InputError, NotReadyError
from copylift.experiments.winners import read_winners
from copylift.files.tables import Table
from copylift.nets.pretrained import fetch
from copylift.nets.seq_vocabulary import Source
from copylift.nets.t5_examples import Job
from copylift.nets.t5_quoting import Quoter
from copylift.store.models import LESSONS, Kind, Model, find_model, keep_model
from copylift.store.workspace import Workspace
from copylift.writing.base_model import MULTILINGUAL_MODEL, base_model

Task = Literal["titles", "keywords"]

EXAMPLES = "examples.parquet"
"""In a model's folder: the rows of the user's file, which the next training starts from."""
MOST_EXAMPLES, MOST_HELD_OUT = 200_000, 600
FEEDBACK_WEIGHT = 3
"""How many times a winner or an edit is taught."""
T5_RATE, T5_BATCH, MOST_T5_PASSES = 0.015, 24, 4


def find_writer(workspace: Workspace, task: Task, name: str | None = None) -> Model | None:
    """The newest model of that name. Without one, the best scoring of those with the newest examples."""
    with workspace.engine.connect() as connection:
        kinds = [kind for kind in get_args(Kind) if kind.startswith(f"{task} ")]
        models = [model for kind in kinds if (model := find_model(connection, kind))]
    models.sort(key=lambda model: model.model_id)
    newest = {model.report["model"]: model for model in models}
    if name and name not in newest:
        raise NotReadyError(f"There is no {name} model yet. Run `copylift {task} train --model {name}`.")
    if name or not models:
        return newest.get(name)
    rivals = [model for model in models if model.report["digest"] == models[-1].report["digest"]]
    return max(rivals, key=lambda model: (model.report["score"] or 0, model.model_id))


def keep_writer(
    workspace: Workspace,
    task: Task,
    folder: Path,
    report: Mapping[str, Any],
    lessons: Iterable[tuple[str | None, str, str]],
    of_the_file: pl.DataFrame,
) -> Model:
    """`lessons` are the product, source and text of each example."""
    taught = pl.DataFrame(lessons, dict.fromkeys(("product_id", "source", "text"), pl.String), orient="row")
    taught.drop_nulls("product_id").write_parquet(folder / LESSONS)
    if of_the_file.height:
        of_the_file.write_parquet(folder / EXAMPLES)
    # Models with one digest were scored on the same held-out rows.
    digest = hashlib.blake2b("\0".join(taught["text"]).encode(), digest_size=10).hexdigest()
    report = {**report, "sources": dict(Counter(taught["source"])), "digest": digest}
    with workspace.engine.begin() as connection:
        return keep_model(connection, cast(Kind, f"{task} {report['model']}"), folder, report)


def earlier_examples(workspace: Workspace, task: Task) -> pl.DataFrame | None:
    model = find_writer(workspace, task)
    return pl.read_parquet(file) if model and (file := model.path(workspace) / EXAMPLES).exists() else None


def read_lessons(workspace: Workspace, field: str) -> pl.DataFrame:
    """`product_id, text, source` of shipped winners, and of people's edits that may be shown."""
    with workspace.engine.connect() as connection:
        winners, feedback = read_winners(connection, field), read_feedback(connection, field=field)
    lessons = [
        winners.select("product_id", "text", source=pl.lit("winner")),
        feedback.select("product_id", text="better_text", source=pl.lit("edit")).drop_nulls(),
    ]
    return pl.concat(lessons).unique(["product_id", "text"], keep="first", maintain_order=True)


def sample_rows(table: Table, columns: Sequence[str], seed: int) -> pl.DataFrame:
    """All of a file's rows or, of a very long one, a random share."""
    kept = pl.DataFrame()
    for number, batch in enumerate(table.batches(columns)):
        draws = pl.int_range(batch.height, eager=True).hash(seed + number)
        kept = (
            pl.concat([kept, batch.with_columns(_draw=draws)]) if number else batch.with_columns(_draw=draws)
        )
        if kept.height > MOST_EXAMPLES:
            kept = kept.bottom_k(MOST_EXAMPLES, by="_draw")
    return kept.drop("_draw")


def hold_out(texts: Sequence[str], sources: Sequence[str], seed: int) -> tuple[list[int], list[int]]:
    """The rows to learn from, and the rows to score on. Rows with one text stay together.

    Winners and edits come first and several times, and are never set aside. The rest are shuffled.
    """
    share = min(0.1, MOST_HELD_OUT / len(texts))
    is_feedback = [source in ("winner", "edit") for source in sources]
    is_drawn = [zlib.crc32(text.casefold().encode()) < share * 2**32 for text in texts]
    held = [at for at in range(len(texts)) if is_drawn[at] and not is_feedback[at]]
    unseen = set(held if 2 * len(held) < len(texts) else ())
    others = [at for at in range(len(texts)) if at not in unseen and not is_feedback[at]]
    Random(seed).shuffle(others)
    return [at for at in range(len(texts)) if is_feedback[at]] * FEEDBACK_WEIGHT + others, sorted(unseen)


def _t5_can_learn(workspace: Workspace, pairs: Sequence[tuple[Source, str]]) -> bool:
    """Whether it can write most of the texts, and read more than slots."""
    quoter, some = Quoter(fetch(base_model(workspace.settings))), pairs[:: 1 + len(pairs) // 200]
    readable = [
        pair for pair in some if any(map(quoter.can_spell, pair[1].split())) and quoter.example(*pair)
    ]
    return 2 * len(readable) > len(some)


def tune_t5(workspace: Workspace, pairs: Sequence[tuple[Source, str]], most: int, folder: Path) -> int:
    """On the first `most` pairs, and several times over where there are fewer. It returns the steps taken."""
    settings = workspace.settings
    if not _t5_can_learn(workspace, pairs):
        raise InputError(
            f"{base_model(settings)} cannot spell most of these texts. Choose the other --model, or set "
            f"COPYLIFT_WRITER_MODEL={MULTILINGUAL_MODEL}."
        )
    from copylift.nets.t5_training import fine_tune  # after the check: torch takes seconds to load

    base = fetch(base_model(settings))
    quoter = Quoter(base)
    examples = [example for pair in pairs[:most] if (example := quoter.example(*pair))]
    passes = min(MOST_T5_PASSES, most // len(examples))
    batch = min(T5_BATCH, max(4, len(examples) // 64))
    job = Job(base, examples, (), T5_RATE, settings.seed, passes, batch)
    return fine_tune(job, folder, progress=workspace.progress).steps
