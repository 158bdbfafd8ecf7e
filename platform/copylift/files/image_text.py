"""The text in an image, as Tesseract reads it."""

import io
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
from PIL import Image

from copylift.errors import UnavailableError
from copylift.files.image_ink import Band, Mask, distinct, ink_colour, strokes
from copylift.files.images import ImageError

LONGEST_SIDE = 1400
SECONDS = 60
SURE, LIKELY = 0.85, 0.6
"""A line needs a word that is read surely, and keeps the words that are likely."""
LEAST_LETTERS = 4
HINT = 0.3
"""A word this uncertain still shows where to look again."""
MOST_BANDS = 60
SCATTERED, ONE_LINE = "11", "7"  # Tesseract's page layouts

_DENIAL = re.compile("no|not|non|never|without|free", re.IGNORECASE)
_SIGNS = frozenset("-–/+×")
_WORD = re.compile(r".*[^\W_].*|[&%]")


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float
    left: int
    top: int
    right: int
    bottom: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def follows(self, last: "Word") -> bool:
        small, large = sorted((last.height, self.height))
        return self.is_level_with(last) and self.left - last.right < 1.5 * large and large < 2.5 * small

    def overlaps(self, other: "Word") -> bool:
        width = min(self.right, other.right) - max(self.left, other.left)
        narrower = min(self.right - self.left, other.right - other.left)
        return width > narrower / 2 and self.is_level_with(other)

    def is_level_with(self, other: "Word") -> bool:
        return min(self.bottom, other.bottom) - max(self.top, other.top) > min(self.height, other.height) / 2


@dataclass(frozen=True)
class Line:
    text: str
    confidence: float
    """Of its least sure word, from 0 to 1."""


class Tesseract:
    def __init__(self, languages: str = "eng") -> None:
        """`languages` as Tesseract names them, such as `eng+deu`."""
        if (program := shutil.which("tesseract")) is None:
            raise UnavailableError(
                "Reading text from images needs Tesseract, which is not on the PATH. Install it: "
                "`apt-get install tesseract-ocr`, `brew install tesseract` or conda-forge's `tesseract`."
            )
        self._program, self._languages = program, languages
        listed = subprocess.run([program, "--list-langs"], capture_output=True, text=True, check=False)
        installed = listed.stdout.splitlines()[1:]
        if missing := [name for name in languages.split("+") if name not in installed]:
            raise UnavailableError(
                f"Tesseract has no language {missing[0][:40]!r}; it has {', '.join(installed) or 'none'}. "
                "On Debian, each is a package such as tesseract-ocr-deu."
            )

    def read(self, image: Image.Image) -> list[Line]:
        """The lines that it is confident of, from the top."""
        return lines_of(self.words(image))

    def words(self, image: Image.Image) -> list[Word]:
        """A first reading finds where text is, and its colour. The second looks for that colour alone."""
        pixels = np.asarray(image.convert("RGB"))
        masks = strokes(pixels)
        first = self._run([mask for mask, _ in masks], SCATTERED)
        found = [word for page in first for word in page]
        bands = []
        for (mask, is_light), words in zip(masks, first, strict=True):
            for row in _rows([word for word in words if word.confidence >= HINT and len(word.text) > 1]):
                if sum(sum(map(str.isalnum, word.text)) for word in row) >= LEAST_LETTERS - 1:
                    ink = ink_colour(pixels, mask, [word.box for word in row], is_light)
                    bands.append(Band(min(w.top for w in row), max(w.bottom for w in row), ink))
        strips = [strip for band in distinct(bands)[:MOST_BANDS] for strip in band.strips(pixels)]
        for (top, _), words in zip(strips, self._run([mask for _, mask in strips], ONE_LINE), strict=True):
            found += [replace(word, top=word.top + top, bottom=word.bottom + top) for word in words]
        return found

    def _run(self, masks: list[Mask], layout: str) -> list[list[Word]]:
        """The words of each, from one process, since starting it takes as long as a page."""
        if not masks:
            return []
        first, *others = (Image.fromarray(~mask).convert("L") for mask in masks)
        pages = io.BytesIO()
        first.save(pages, "TIFF", save_all=True, append_images=others)
        options = ["--psm", layout, "--dpi", "150", "-l", self._languages, "-c", "tessedit_do_invert=0"]
        try:
            table = subprocess.run(
                [self._program, "stdin", "stdout", *options, "tsv"],
                input=pages.getvalue(),
                capture_output=True,
                check=True,
                timeout=SECONDS,
                env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # its threads cost more than they save
            ).stdout
        except subprocess.SubprocessError:
            raise ImageError(f"made Tesseract fail, or take over {SECONDS} seconds") from None
        words: list[list[Word]] = [[] for _ in masks]
        for row in table.decode(errors="replace").split("\n")[1:-1]:
            _, page, *_, left, top, width, height, confidence, text = row.split("\t", 11)
            if text := text.strip():
                x, y = int(left), int(top)
                word = Word(text, float(confidence) / 100, x, y, x + int(width), y + int(height))
                words[int(page) - 1].append(word)
        return words


def lines_of(words: list[Word]) -> list[Line]:
    """Of two readings of one place the surer stands, or the fuller if it is nearly as sure."""
    kept: list[Word] = []
    for word in sorted(words, key=lambda word: -word.confidence * sum(map(str.isalnum, word.text)) ** 0.2):
        least = LIKELY if len(word.text) > 2 else SURE  # a fold or a shadow passes for a letter or two
        least = HINT if _DENIAL.fullmatch(word.text) else least  # without it, the line says the opposite
        if word.confidence >= least and _WORD.fullmatch(word.text) and not any(map(word.overlaps, kept)):
            kept.append(word)
    signs = [word for word in words if word.text in _SIGNS and word.confidence >= LIKELY]
    return [
        Line(" ".join(word.text for word in row), min(word.confidence for word in row))
        for row in (_with_signs(row, signs) for row in _rows(kept))
        if sum(sum(map(str.isalnum, word.text)) for word in row if word.confidence >= SURE) >= LEAST_LETTERS
    ]


def _with_signs(row: list[Word], signs: list[Word]) -> list[Word]:
    """Those between two of its words, as in "3 - 6". Anywhere else, one is as likely a crease."""
    joined = row[:1]
    for last, word in pairwise(row):
        between = (one for one in signs if last.right <= one.left < word.left and one.is_level_with(last))
        joined += [*islice(between, 1), word]
    return joined


def _rows(words: list[Word]) -> list[list[Word]]:
    """Neighbours at one level, from the top."""
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.left):
        if row := next((row for row in rows if word.follows(row[-1])), None):
            row.append(word)
        else:
            rows.append([word])
    return sorted(rows, key=lambda row: row[0].top)
