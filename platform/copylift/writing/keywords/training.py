"""Training a writer of keyword copy, and scoring it on texts that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copylift.nets.seq_vocabulary import Source
from copylift.store.models import Model, drafting
from copylift.store.workspace import Workspace
from copylift.writing.choosing import hold_out, keep_writer, tune_t5
from copylift.writing.keywords.examples import Lesson, from_catalog, from_file, of_the_file
from copylift.writing.keywords.writer import Search, load_search, write_texts
from copylift.writing.metrics import bleu, share_used

if TYPE_CHECKING:
    from copylift.nets.seq_training import Schedule

DEFAULT = "cross-gru"
MOST_T5_EXAMPLES = 4800
MOST_STEPS, BATCH = 4000, 32
MOST_SCORED = 200


def train_keywords(
    workspace: Workspace,
    path: Path | None = None,
    name: str = DEFAULT,
    *,
    column_map: Mapping[str, str] | None = None,
) -> Model:
    """From a file's texts or else the catalog's."""
    lessons, left_out = from_file(workspace, path, column_map) if path else (from_catalog(workspace), {})
    learnt, held = hold_out([x.text for x in lessons], [x.source for x in lessons], workspace.settings.seed)
    pairs = [(Source(keywords=lessons[at].keywords), lessons[at].text) for at in learnt]
    tests = [lessons[at] for at in held[:: 1 + len(held) // MOST_SCORED]]
    report: dict[str, Any] = {"model": name, **left_out, "held_out": len(tests)}
    with drafting(workspace) as folder:
        if name == "t5":
            report["steps"] = tune_t5(workspace, pairs, MOST_T5_EXAMPLES, folder)
        else:
            report |= _train_cross_gru(workspace, pairs, tests, folder)
        workspace.progress("Scoring the writer", 0, None)
        scores = score(load_search(name, folder), tests) if tests else None
        report |= {"scores": scores, "score": scores and _merit(scores)}
        taught = [(lesson.product_id, lesson.source, lesson.text) for lesson in lessons]
        return keep_writer(workspace, "keywords", folder, report, taught, of_the_file(lessons))


def schedule_for(pairs: int, seed: int) -> "Schedule":
    from copylift.nets.seq_training import Schedule

    steps = min(MOST_STEPS, round(16 * pairs**0.5))
    return Schedule(steps, steps // 60, BATCH, seed)


def score(search: Search, tests: Sequence[Lesson]) -> dict[str, float]:
    sets, references = [test.keywords for test in tests], [test.text for test in tests]
    texts = [own[0] for own in write_texts(search, sets)]
    bleus = {f"bleu{order}": bleu(texts, references, order) for order in (2, 3, 4)}
    return {"keywords_used": share_used(sets, texts), **bleus}


def _merit(scores: Mapping[str, float]) -> float:
    """A writer must both use the keywords and read like the shop."""
    return scores["keywords_used"] * scores["bleu4"]


def _train_cross_gru(
    workspace: Workspace, pairs: Sequence[tuple[Source, str]], tests: Sequence[Lesson], folder: Path
) -> dict[str, Any]:
    from copylift.nets import seq_decoding
    from copylift.nets.seq_generator import Design
    from copylift.nets.seq_model import SequenceModel
    from copylift.nets.seq_training import train

    def judge(model: SequenceModel) -> float:
        return _merit(score(partial(model.write, how=seq_decoding.Search()), tests))

    schedule = schedule_for(len(pairs), workspace.settings.seed)
    model, scores = train(pairs, Design("cross-gru"), schedule, judge if tests else None, workspace.progress)
    model.save(folder)
    return asdict(scores)
