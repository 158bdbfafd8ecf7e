"""How like real photographs a model's images are."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch

from copylift.artwork.drawing import Studio
from copylift.artwork.examples import list_catalog, list_file, read_examples
from copylift.artwork.screening import thumbnails
from copylift.errors import InputError
from copylift.nets.image_judge import Judge
from copylift.nets.pretrained import fetch
from copylift.nets.sfgan_artist import Pixels, as_tensor, draw
from copylift.nets.sfgan_generator import Generator
from copylift.nets.sfgan_training import settle
from copylift.store.workspace import Workspace

RESNET = "microsoft/resnet-18"
FEWEST_A_SIDE, MOST_A_SIDE = 10, 2000


@dataclass(frozen=True)
class Figures:
    resnet_frechet_distance: float
    resnet_score: float


@dataclass(frozen=True)
class Judgement:
    model: int
    resnet: str
    images: int
    """On each side of each comparison."""
    seen: int
    """Of both sides' images, those that the model was trained on. They flatter it."""
    drawn: Figures
    real: Figures
    """The best that so many images can give."""
    untrained: Figures


def judge_artwork(
    workspace: Workspace,
    path: Path | None = None,
    *,
    model_id: int | None = None,
    resnet: str = RESNET,
    column_map: Mapping[str, str] | None = None,
) -> Judgement:
    """Half of the images are the reference. Against them stand the others, and drawings of their texts."""
    listing = list_catalog(workspace) if path is None else list_file(path, column_map)
    studio, judge = Studio(workspace, model_id), Judge(fetch(resnet, setting="--resnet"))
    artist = studio.artist
    examples = read_examples(workspace, listing, artist.shape.size)
    count = min(MOST_A_SIDE, len(examples.images) // 2)
    if count < FEWEST_A_SIDE:
        raise InputError(f"{listing.name} has too few images to judge by. Give {2 * FEWEST_A_SIDE} or more.")
    chosen = Random(0).sample(range(len(examples.images)), 2 * count)
    text_of = dict(zip(examples.image_of, examples.texts, strict=True))
    sentences = artist.reader.read([text_of[place] for place in chosen[count:]])
    workspace.progress("Judging the images", 0, None)
    reference = judge.features(as_tensor(examples.images[chosen[:count]]))

    def figures(images: Pixels) -> Figures:
        features = judge.features(as_tensor(images))
        return Figures(judge.distance(reference, features), judge.score(features))

    learnt = {image.tobytes() for image in studio.remembered}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        untrained = Generator(artist.shape)
    settle(untrained, sentences)
    return Judgement(
        studio.model.model_id,
        resnet,
        count,
        seen=sum(image.tobytes() in learnt for image in thumbnails(examples.images[chosen])),
        drawn=figures(draw(artist.generator, sentences, range(count))),
        real=figures(examples.images[chosen[count:]]),
        untrained=figures(draw(untrained, sentences, range(count))),
    )
