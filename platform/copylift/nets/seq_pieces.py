"""Texts as pieces: runs of letters, runs of digits, Chinese characters and marks.

A network chooses pieces in lower case, and a style for each: its case, and whether a space comes before it.
So `kd43xf85` can become `KD-43XF85` by copying alone.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_PIECE = regex.compile(rf"(?V1)[\p{{L}}--{_UNSPACED}][[\p{{L}}\p{{M}}]--{_UNSPACED}]*|\d+|\X")
_IS_UNSPACED = regex.compile(_UNSPACED).match
CASES = 4
STYLES = 2 * CASES
LONGEST_SHAPE = 8
SHAPES = 4 * LONGEST_SHAPE + 3


class Piece(NamedTuple):
    text: str
    key: str
    """In lower case."""
    spaced: bool
    """A space comes before it."""


def split(text: str) -> list[Piece]:
    return [piece for word in text.split() for piece in _split_word(word)]


@lru_cache(maxsize=1 << 16)
def _split_word(word: str) -> tuple[Piece, ...]:
    return tuple(Piece(part, part.lower(), not at) for at, part in enumerate(_PIECE.findall(word)))


def join(pieces: Iterable[Piece]) -> str:
    return "".join(" " * piece.spaced + piece.text for piece in pieces).lstrip()


def is_wordlike(text: str) -> bool:
    """It makes one word with such a piece beside it, as marks and Chinese characters do not."""
    return text[0].isalnum() and not _IS_UNSPACED(text)


@lru_cache(maxsize=1 << 16)
def shape(text: str) -> tuple[int, int]:
    """All that a network knows of a piece that it has never seen: its kind with its length, and its case."""
    kind = 2 * is_wordlike(text) + text[0].isalpha()
    case = 0 if text == text.lower() else 1 + text.isupper()
    return kind * LONGEST_SHAPE + min(len(text), LONGEST_SHAPE) - 1, 4 * LONGEST_SHAPE + case


def style_of(piece: Piece, usual: str) -> int:
    """What turns the usual spelling into the piece."""
    cases = _cases(usual)
    return CASES * piece.spaced + (cases.index(piece.text) if piece.text in cases else 0)


def styled(usual: str, style: int) -> str:
    return " " * (style // CASES) + _cases(usual)[style % CASES]


@lru_cache(maxsize=1 << 16)
def _cases(usual: str) -> tuple[str, ...]:
    """No case may change the letters themselves, as `ß` to `SS` or `µ` to the Greek capital would."""
    cases = (usual, usual[0].upper() + usual[1:], usual.upper(), usual.lower())
    return tuple(case if case.lower() == usual.lower() else usual for case in cases)
