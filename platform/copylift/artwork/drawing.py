"""Drawing from texts with a workspace's artwork model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from copylift.artwork import screening
from copylift.artwork.examples import LONGEST_TEXT
from copylift.checks.findings import Finding
from copylift.errors import InputError, NotReadyError
from copylift.files.images import encode_image
from copylift.files.output import check_writable, replacing
from copylift.nets.encoder import Encoder
from copylift.nets.pretrained import fetch
from copylift.nets.sfgan_artist import Artist, draw
from copylift.store.models import find_model
from copylift.store.workspace import Workspace

ATTEMPTS = 4
LOSSLESS = {".png": True, ".jpg": False, ".jpeg": False}


@dataclass(frozen=True)
class Drawing:
    image: Image.Image
    fault: Finding | None
    """Why it may not be shown."""


@dataclass(frozen=True)
class Drawn:
    model: int
    out: Path
    size: int
    seed: int
    problem: str | None


class Studio:
    """The newest artwork model, or the one named."""

    def __init__(self, workspace: Workspace, model_id: int | None = None) -> None:
        with workspace.engine.connect() as connection:
            model = find_model(connection, "artwork", model_id=model_id)
        if model is None:
            remedy = "`copylift artwork list` shows them" if model_id else "Run `copylift artwork train`"
            raise NotReadyError(f"There is no artwork model {model_id or 'yet'}. {remedy}.")
        folder, report = model.path(workspace), model.report
        encoder = fetch(
            report["encoder"], report["encoder_revision"], "COPYLIFT_ARTWORK_ENCODER, and train again"
        )
        self.model = model
        self.artist = Artist.load(folder, Encoder(encoder))
        self.remembered = screening.recall(folder)

    def draw(self, texts: Sequence[str], seeds: Sequence[int]) -> list[Drawing]:
        """The same text and seed give the same image. One that is blank or a near-copy is tried again."""
        sentences = self.artist.reader.read([text[:LONGEST_TEXT] for text in texts])
        drawings: dict[int, Drawing] = {}
        wanted = list(range(len(texts)))
        for attempt in range(ATTEMPTS):
            noise = [mixed(seeds[place], attempt) for place in wanted]
            images = draw(self.artist.generator, sentences[wanted], noise)
            for place, pixels, fault in zip(
                wanted, images, screening.screen(images, self.remembered), strict=True
            ):
                drawings[place] = Drawing(Image.fromarray(pixels), fault)
            if not (wanted := [place for place in wanted if drawings[place].fault]):
                break
        return list(drawings.values())


def mixed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def draw_to_file(
    workspace: Workspace, text: str, out: Path, seed: int | None = None, model_id: int | None = None
) -> Drawn:
    """The file is written even if the image has a `problem`, since it goes to no shopper from here."""
    if not (text := text.encode(errors="replace").decode().strip()):
        raise InputError("The text is empty. Say what to draw.")
    if out.suffix.lower() not in LOSSLESS:
        raise InputError(f"Cannot write {out}: an image's name must end in .png or .jpg.")
    check_writable(out)
    studio, seed = Studio(workspace, model_id), workspace.settings.seed if seed is None else seed
    (drawing,) = studio.draw([text], [seed])
    with replacing(out) as file:
        file.write(encode_image(drawing.image, generated=True, lossless=LOSSLESS[out.suffix.lower()]).content)
    return Drawn(
        studio.model.model_id, out, drawing.image.width, seed, drawing.fault.reason if drawing.fault else None
    )
