"""A sheet of samples: a row for each text, a column for each seed."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import wrap

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from copylift.files.images import encode_image
from copylift.files.output import replacing
from copylift.nets.sfgan_artist import draw
from copylift.nets.sfgan_generator import Generator

ROWS, SEEDS = 8, 6
SMALLEST_CELL, LABEL_WIDTH, LABEL_LETTERS, LABEL_LINES = 64, 200, 30, 3


def save_sheet(path: Path, texts: Sequence[str], sentences: Tensor, generator: Generator) -> None:
    images = draw(generator, sentences.repeat_interleave(SEEDS, 0), list(range(SEEDS)) * len(texts))
    cell = max(SMALLEST_CELL, generator.size)
    sheet = Image.new("RGB", (LABEL_WIDTH + SEEDS * cell, len(texts) * cell), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for row, text in enumerate(texts):
        label = "\n".join(wrap(text, LABEL_LETTERS, max_lines=LABEL_LINES, placeholder="..."))
        pen.multiline_text((4, row * cell + cell // 2), label, "black", font, anchor="lm")
    for place, pixels in enumerate(images):
        enlarged = Image.fromarray(pixels).resize((cell, cell), Image.Resampling.NEAREST)
        sheet.paste(enlarged, (LABEL_WIDTH + place % SEEDS * cell, place // SEEDS * cell))
    with replacing(path) as file:
        file.write(encode_image(sheet, generated=True).content)
