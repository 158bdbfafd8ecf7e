"""Training writers: the first on the catalog, later ones on what sold and on what reviewers changed."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

import polars as pl

from copylift.catalog.policy import read_policy
from copylift.errors import NotReadyError
from copylift.nets.pretrained import fetch
from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_examples import Job
from copylift.store.models import LESSONS, Model, drafting, find_model, keep_model, models_folder
from copylift.store.workspace import Workspace
from copylift.uplift.selection import read_scores, select_texts
from copylift.writing.base_model import base_model, catalog_language
from copylift.writing.briefing import ENGLISH
from copylift.writing.drafting import Order
from copylift.writing.first_lessons import composed_lessons, taught_lessons
from copylift.writing.later_lessons import NO_TEXTS, later_lessons, unlearnt_feedback, with_losers
from copylift.writing.lessons import Lesson, Syllabus, is_held_out, save_lessons
from copylift.writing.pages import sample_products
from copylift.writing.promotion import find_regression, mean_scores, score_writer

FIRST_RATE, LATER_RATE = 0.015, 0.005
MOST_PASSES = 6
"""Over a teacher's texts, where there are few. Early stopping usually ends them sooner."""
MOST_HELD_OUT = 96
FEWEST_SCORED, MOST_SCORED = 32, 100
ABANDONED_SECONDS = 3600


def train_writer(workspace: Workspace, *, fresh: bool = False) -> Model:
    """Teach the newest writer what sales and reviews have shown since or, before any, the catalog."""
    with workspace.engine.connect() as connection:
        parent, uplift = None if fresh else find_model(connection, "writer"), find_model(connection, "uplift")
        # A round's model teaches only through the round, whose gate may have refused it.
        uplift = None if uplift and (uplift.report["observational"] or uplift.made_for) else uplift
        is_learnt = parent and uplift and parent.parent_id and parent.model_id > uplift.model_id
        winners = NO_TEXTS
        if parent and uplift and not is_learnt:
            scores = read_scores(connection, uplift.model_id)
            winners = with_losers(select_texts(uplift, scores), scores)
        has_news = parent and not (winners.is_empty() and unlearnt_feedback(connection, parent).is_empty())
    if parent is None or not (has_news or uplift or parent.parent_id):
        return train_first_writer(workspace)
    if not has_news:
        why = (
            "The uplift model is no better than chance or failed a causal check, and selects no texts"
            if uplift and not is_learnt
            else f"Writer {parent.model_id} has already learnt from the latest scores and reviews"
        )
        raise NotReadyError(
            f"{why}. Run `copylift uplift train` on more sales first, or add --fresh to start again "
            "from the catalog."
        )
    if (writer := _retrain(workspace, parent, winners, None)) is None:
        raise NotReadyError(
            "No top-uplift or edited text follows from its product's facts in the catalog, so the writer "
            "would learn to invent. Explore its own texts with `copylift loop run`, or add --fresh."
        )
    return writer


def train_first_writer(workspace: Workspace) -> Model:
    settings = workspace.settings
    with workspace.engine.connect() as connection:
        products = sample_products(connection, settings.writer_examples, settings.seed)
    if not products:
        raise NotReadyError("The catalog is empty. Run `copylift import catalog FILE`.")
    base = fetch(base_model(settings))
    syllabus = _syllabus(workspace, base, settings.teacher_model)
    language = catalog_language(products, syllabus.alphabet, settings)
    syllabus.cover(products, language)
    report = {"base_model": base_model(settings), "language": language, "teacher": settings.teacher_model}
    if settings.teacher_model:
        lessons, asked = taught_lessons(workspace, syllabus)
        report |= asked
    else:
        lessons = composed_lessons(syllabus, settings.writer_examples)
    passes = min(MOST_PASSES, round(settings.writer_examples / len(lessons))) or 1
    return _train(workspace, base, lessons, passes, report | {"removed": dict(syllabus.removed)})


def retrain_writer(
    workspace: Workspace, parent: Model, selected: pl.DataFrame, made_for: str | None = None
) -> Model | None:
    """Fine-tune on rows of `product_id, text`, with an optional `uplift` and a `loser` to learn against.

    None if there is nothing fit to learn, or if the result writes worse than its parent.
    """
    with workspace.engine.connect() as connection:
        tried = made_for and find_model(connection, "writer", made_for=made_for, promoted_only=False)
    writer = tried or _retrain(workspace, parent, selected, made_for)
    return writer if writer and writer.promoted else None


def _retrain(
    workspace: Workspace, parent: Model, selected: pl.DataFrame, made_for: str | None
) -> Model | None:
    if not (parent.path(workspace) / LESSONS).exists():
        return None
    syllabus = _syllabus(workspace, parent.path(workspace), parent.report.get("teacher"))
    lessons, reviewed_until = later_lessons(workspace, parent, selected, syllabus)
    if not lessons:
        return None
    report = {name: parent.report.get(name) for name in ("base_model", "teacher")}
    report |= {"language": parent.report.get("language", ENGLISH), "reviewed_until": reviewed_until}
    report |= {"removed": dict(syllabus.removed)}
    return _train(workspace, parent.path(workspace), lessons, 1, report, parent, made_for)


def _syllabus(workspace: Workspace, folder: Path, teacher: str | None) -> Syllabus:
    with workspace.engine.connect() as connection:
        policy = read_policy(connection)
    return Syllabus(Alphabet(folder), policy, Random(workspace.settings.seed), taught=bool(teacher))


def _train(
    workspace: Workspace,
    start: Path,
    lessons: Sequence[Lesson],
    passes: int,
    report: Mapping[str, Any],
    parent: Model | None = None,
    made_for: str | None = None,
) -> Model:
    from copylift.nets.t5_training import fine_tune  # after the checks: torch takes seconds to load

    # A reviewer's word is never set aside.
    held_out = [x for x in lessons if is_held_out(x.product_id) and x.source not in ("edited", "rejected")]
    held_out = held_out if len(held_out) < len(lessons) / 2 else []
    unseen = set(held_out)
    learnt = [lesson for lesson in lessons if lesson not in unseen]
    examples, looks = ([lesson.example() for lesson in part] for part in (learnt, held_out[:MOST_HELD_OUT]))
    job = Job(start, examples, looks, LATER_RATE if parent else FIRST_RATE, workspace.settings.seed, passes)
    with drafting(workspace) as folder:
        tuned = fine_tune(
            job,
            folder,
            _checkpoint(workspace, job),
            workspace.progress,
            workspace.settings.training_processes,
        )
        save_lessons(learnt, folder)
        sources = dict(Counter(lesson.source for lesson in learnt))
        report = {**report, "texts": len({x.text for x in learnt}), "sources": sources, **asdict(tuned)}
        report |= _scores(workspace, folder, report, start if parent else None)
        with workspace.engine.begin() as connection:
            return keep_model(
                connection,
                "writer",
                folder,
                report,
                parent_id=parent.model_id if parent else None,
                made_for=made_for,
                promoted=not report.get("held_back"),
            )


def _scores(
    workspace: Workspace, folder: Path, report: Mapping[str, Any], parent: Path | None
) -> dict[str, Any]:
    workspace.progress("Scoring the writer", 0, None)
    seed = workspace.settings.seed
    with workspace.engine.connect() as connection:
        products, policy = sample_products(connection, 10 * MOST_SCORED, seed), read_policy(connection)
    products.sort(key=lambda product: not is_held_out(product.product_id))
    held_out = sum(is_held_out(product.product_id) for product in products)
    scored = products[: min(MOST_SCORED, max(FEWEST_SCORED, held_out))]
    order = Order(0, seed, policy, report["language"], taught=bool(report["teacher"]))
    scores = score_writer(folder, scored, order)
    found: dict[str, Any] = {"scores": mean_scores(scores), "scored_products": scores.height}
    if parent:
        before = score_writer(parent, scored, order)
        found |= {"parent_scores": mean_scores(before), "held_back": find_regression(scores, before)}
    return found


def _checkpoint(workspace: Workspace, job: Job) -> Path:
    """Named for its job, so that only the same job takes it up. Those of other jobs are cleared."""
    name = hashlib.blake2b(repr(job).encode(), digest_size=10).hexdigest()
    for file in models_folder(workspace).glob("checkpoint-*"):
        if name not in file.name and file.stat().st_mtime < time.time() - ABANDONED_SECONDS:
            file.unlink(missing_ok=True)
    return models_folder(workspace) / f"checkpoint-{name}.pt"
