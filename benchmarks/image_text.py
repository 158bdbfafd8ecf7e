"""How much is read of text rendered over product photographs, and what is read where there is none.

Usage: python -m benchmarks.image_text DATA_FOLDER [--images N] [--part tuning|held-out]
It needs Debian's fonts-dejavu-core and fonts-liberation.
"""

import argparse
import io
import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont

from copylift.catalog.image_reading import cleaned
from copylift.files.image_text import Tesseract

SIZE = (576, 768)
FONTS = {
    "tuning": ["DejaVuSans", "DejaVuSans-Bold", "LiberationSerif-Bold"],
    "held-out": ["LiberationSans-Regular", "LiberationSans-Bold", "DejaVuSerif", "DejaVuSerif-Bold"],
}
DARK = [(0, 0, 0), (35, 35, 35), (20, 40, 110), (150, 15, 25), (15, 80, 45)]
LIGHT = [(255, 255, 255), (255, 244, 214), (255, 225, 60)]


def photographs(data: Path, part: str) -> list[bytes]:
    cells = pl.read_parquet(data / "catalog" / "myntra_images_72x96.parquet")["image"]
    cells = cells.struct.field("bytes") if cells.dtype == pl.Struct else cells
    return cells.gather_every(2, offset=part == "held-out").to_list()


def phrases(data: Path, part: str) -> list[str]:
    texts = pl.read_csv(data / "catalog" / "myntra_catalog.csv.gz")["Description"]
    parts = (piece.strip() for text in texts.gather_every(2, part == "held-out") for piece in text.split(","))
    return sorted({piece for piece in parts if re.fullmatch(r"[\w%-]+( [\w%-]+){1,3}", piece, re.ASCII)})


def enlarged(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content)).convert("RGB").resize(SIZE, Image.Resampling.LANCZOS)


def as_published(image: Image.Image) -> Image.Image:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85)
    return Image.open(content)


def render(image: Image.Image, texts: list[str], fonts: list[Path], chance: Random) -> list[str]:
    """Each goes anywhere in its own third, in ink that suits the mean ground. One in four has a banner."""
    canvas, written = ImageDraw.Draw(image), []
    for third, text in zip(chance.sample(range(3), len(texts)), texts, strict=True):
        text = chance.choice([str.upper, str.title, str.capitalize])(text)
        font = ImageFont.truetype(chance.choice(fonts), chance.randint(22, 48))
        while font.getlength(text) > SIZE[0] - 40:
            font = font.font_variant(size=font.size - 2)
        place = chance.uniform(20, SIZE[0] - 20 - font.getlength(text)), 256 * third + chance.uniform(15, 185)
        box = canvas.textbbox(place, text, font)
        is_light = np.asarray(image.crop(box).convert("L")).mean() > 128
        if chance.random() < 0.25:
            is_light = chance.random() < 0.5
            banner = np.add(box, (-10, -10, 10, 10)).tolist()
            canvas.rectangle(banner, chance.choice(LIGHT if is_light else DARK))
        canvas.text(place, text, chance.choice(DARK if is_light else LIGHT), font)
        written.append(text)
    return written


def cases(data: Path, part: str, count: int) -> list[tuple[Image.Image, list[str]]]:
    """`count` photographs with text, then as many others without."""
    chance, texts = Random(part), phrases(data, part)
    fonts = [next(Path("/usr/share/fonts").rglob(f"{name}.ttf")) for name in FONTS[part]]
    made = []
    for number, content in enumerate(chance.sample(photographs(data, part), 2 * count)):
        image = enlarged(content)
        written = chance.sample(texts, chance.randint(1, 3)) if number < count else []
        written = render(image, written, fonts, chance)
        made.append((as_published(image), written))
    return made


def words(lines: list[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+", " ".join(lines).lower()))


def plain_tesseract(image: Image.Image) -> list[str]:
    content = io.BytesIO()
    image.save(content, "PPM")
    command, environment = (
        ["tesseract", "stdin", "stdout", "--psm", "11"],
        os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    done = subprocess.run(command, input=content.getvalue(), capture_output=True, check=True, env=environment)
    return [line for line in done.stdout.decode().splitlines() if re.search(r"\w", line)]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--part", choices=list(FONTS), default="held-out")
    options = parser.parse_args()
    made, tesseract = cases(options.data, options.part, options.images), Tesseract()
    readers = {
        "ours": lambda image: [line.text for line in cleaned(tesseract.read(image))],
        "Tesseract's sparse text mode": plain_tesseract,
    }
    shares = []
    for name, read in readers.items():
        began, tally = sum(os.times()[:4]), Counter[str]()
        for image, written in made:
            found, wanted = words(lines := read(image)), words(written)
            tally.update(wanted=wanted.total(), right=(found & wanted).total())
            tally.update(found=found.total() if written else 0, blank=bool(lines and not written))
            if lines and not written and name == "ours":
                print("read where nothing was rendered:", lines)
        shares.append(tally["right"] / tally["wanted"])
        print(
            f"{name}: {shares[-1]:.1%} of {tally['wanted']} words read; "
            f"{tally['right'] / tally['found']:.1%} of those offered are right; "
            f"text from {tally['blank']} of {options.images} photographs without any; "
            f"{(sum(os.times()[:4]) - began) / len(made):.2f} CPU seconds an image"
        )
    print(f"words missed, the peer's over ours: {(1 - shares[1]) / (1 - shares[0]):.1f}")


if __name__ == "__main__":
    main()
