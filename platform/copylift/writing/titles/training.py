"""Training a writer of short titles, and scoring it on pairs that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from copylift.catalog.policy import read_policy
from copylift.checks.title_words import Title, is_chinese
from copylift.files.image_sources import ImageReader
from copylift.nets.seq_vocabulary import Source
from copylift.nets.t5_quoting import T5Writer
from copylift.store.models import Model, drafting
from copylift.store.workspace import Workspace
from copylift.writing.choosing import hold_out, keep_writer, tune_t5
from copylift.writing.metrics import rouge
from copylift.writing.shortening import shorten
from copylift.writing.titles.examples import Pair, from_catalog, from_file
from copylift.writing.titles.rows import read_maps
from copylift.writing.titles.writer import MOST_TOKENS

if TYPE_CHECKING:
    from copylift.nets.seq_training import Schedule

TitleModel = Literal["mm-gan", "t5"]
DEFAULT: TitleModel = "mm-gan"
MOST_T5_EXAMPLES = 6000
MOST_STEPS = 6000
MOST_IMAGES, MOST_TUNING_IMAGES = 20_000, 4000
UNTAGGED = 10
"""One pair in so many is taught without its tags, since a title may come without them."""


def train_titles(
    workspace: Workspace,
    path: Path | None = None,
    name: TitleModel = DEFAULT,
    *,
    column_map: Mapping[str, str] | None = None,
    images: bool = False,
) -> Model:
    """From a file's pairs or else the catalog. `images` adds the catalog's photographs to its products."""
    if path:
        examples = from_file(workspace, path, column_map, images=images)
    else:
        examples = from_catalog(workspace, images=images)
    pairs, seed = examples.pairs, workspace.settings.seed
    learnt, held = hold_out([pair.short_title for pair in pairs], [pair.source for pair in pairs], seed)
    untagged = set(learnt[-1::-UNTAGGED])
    sources = [Source(pair.long_title, pair.tags * (at not in untagged)) for at, pair in enumerate(pairs)]
    references = [pairs[at].short_title for at in held]
    report: dict[str, Any] = {"model": name, **examples.left_out}
    report["tags"] = any(source.tags for source in sources)
    report["chinese"] = 20 * sum(is_chinese(pair.long_title) for pair in pairs) >= min(len(pairs), 1000)

    with drafting(workspace) as folder:
        if name == "mm-gan" and any(pair.image for pair in pairs):
            report |= add_images(workspace, pairs, learnt, sources, folder)
        lessons, tests = [(sources[at], pairs[at].short_title) for at in learnt], [sources[at] for at in held]
        if name == "t5":
            report["steps"] = tune_t5(workspace, lessons, MOST_T5_EXAMPLES, folder)
            written = [texts[0] for texts in T5Writer(folder).write(tests, 1)]
        else:
            written = _train_mmgan(workspace, lessons, tests, references, folder, report)
        report |= _scores(workspace, written, [pairs[at] for at in held])
        taught = [(pair.product_id, pair.source, pair.short_title) for pair in pairs]
        return keep_writer(workspace, "titles", folder, report, taught, examples.of_the_file())


def schedule_for(pairs: int, seed: int) -> "Schedule":
    """More pairs get more steps and fewer passes: seven passes over 30,000, and seventy over 300."""
    from copylift.nets.seq_training import Schedule

    steps = min(MOST_STEPS, round(20 * pairs**0.5))
    return Schedule(steps, steps // 40, seed=seed)


def add_images(
    workspace: Workspace, pairs: Sequence[Pair], learnt: Sequence[int], sources: list[Source], folder: Path
) -> dict[str, Any]:
    """Tune the backbone on some of the `learnt` rows, save it, and give each source its image's features."""
    import torch

    from copylift.nets.backbone import Backbone

    settings = workspace.settings
    torch.manual_seed(settings.seed)
    backbone, reader = Backbone(settings.image_backbone), ImageReader.of(settings)
    taught = [at for at in dict.fromkeys(learnt) if pairs[at].image]
    chosen, unread = set(taught[:MOST_TUNING_IMAGES]), set(taught[MOST_IMAGES:])
    problems: dict[int, str] = {}
    done = 0
    for is_tuning in (True, False):
        cells = [
            pair.image if (at in chosen) == is_tuning and at not in unread else None
            for at, pair in enumerate(pairs)
        ]
        batches = read_maps(backbone, reader, cells, problems)
        workspace.progress("Reading the images", done, len(pairs))
        if is_tuning and (kept := list(batches)):
            classes = [_class_of(pairs[at]) for rows, _ in kept for at in rows]
            backbone.tune(torch.cat([maps for _, maps in kept]), classes, workspace.progress)
            batches = iter(kept)
        elif is_tuning:  # none could be read, so there is nothing to tune on
            break
        for rows, maps in batches:
            workspace.progress("Reading the images", done := done + len(rows), len(pairs))
            for at, features in zip(rows, backbone.features(maps), strict=True):
                sources[at] = replace(sources[at], image=features)
    if done:
        backbone.save(folder)
    first = f"{pairs[min(problems)].where()}: {problems[min(problems)]}" if problems else None
    found = {"images": done, "broken_images": len(problems), "first_broken_image": first}
    return found | ({"backbone": settings.image_backbone} if done else {})


def _class_of(pair: Pair) -> str:
    """As the file gives it, or else the kind of thing that the title names."""
    return pair.product_class or "".join(word.key for word in Title(pair.long_title).kinds[:1])


def _train_mmgan(
    workspace: Workspace,
    lessons: Sequence[tuple[Source, str]],
    tests: Sequence[Source],
    references: Sequence[str],
    folder: Path,
    report: dict[str, Any],
) -> list[str]:
    from copylift.nets.backbone import FEATURES
    from copylift.nets.seq_decoding import Search
    from copylift.nets.seq_generator import Design
    from copylift.nets.seq_model import SequenceModel
    from copylift.nets.seq_training import train

    def write(model: SequenceModel) -> list[str]:
        return [texts[0] for texts in model.write(tests, Search(1, 1, MOST_TOKENS))]

    def judge(model: SequenceModel) -> float:
        return rouge(write(model), references)["rougeL_f1"]

    design = Design("mm-gan", image=FEATURES if "backbone" in report else 0)
    schedule = schedule_for(len(lessons), workspace.settings.seed)
    model, scores = train(lessons, design, schedule, judge if tests else None, workspace.progress)
    model.save(folder)
    report |= asdict(scores)
    return write(model)


def _scores(workspace: Workspace, written: Sequence[str], held_out: Sequence[Pair]) -> dict[str, Any]:
    """Beside those of shortening by rule, unless the examples were made so."""
    if not held_out:
        return {"held_out": 0, "score": None, "scores": None, "rules_score": None}
    references = [pair.short_title for pair in held_out]
    scores, by_rule = rouge(written, references), None
    if held_out[0].source == "file":
        with workspace.engine.connect() as connection:
            width = read_policy(connection).title_width
        by_rule = rouge([shorten(Title(pair.long_title), width) for pair in held_out], references)[
            "rougeL_f1"
        ]
    return {"held_out": len(held_out), "score": scores["rougeL_f1"], "scores": scores, "rules_score": by_rule}
