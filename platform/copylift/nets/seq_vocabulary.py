"""What a sequence network reads and writes, as numbers.

A token below `Vocabulary.writable` is a word. One above is the source's item at that offset.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from copylift.nets.seq_pieces import SHAPES, Piece, is_wordlike, join, shape, split, style_of, styled

PAD, END, UNKNOWN, RESERVED = 0, 1, 2, 3
MOST_WORDS, FEWEST_USES = 8000, 5
MOST_TITLE_PIECES, MOST_TAG_PIECES, MOST_KEYWORD_PIECES = 96, 32, 6
MOST_TOKENS = 128
MARKS = 8
_DECIMAL = re.compile(r"\d\.\d")


@dataclass(frozen=True)
class Source:
    """A title with its tags and its image's features, or else keywords."""

    title: str = ""
    tags: str = ""
    image: NDArray[np.float32] | None = field(default=None, compare=False)
    keywords: Sequence[str] = ()

    def items(self) -> tuple[list[Piece], int]:
        """What can be copied, and how many of those come before the tags."""
        if self.keywords:
            whole = [split(keyword) for keyword in self.keywords]
            return [Piece(join(own), _key(own), True) for own in whole], len(whole)
        title = split(self.title)[:MOST_TITLE_PIECES]
        return title + split(self.tags)[:MOST_TAG_PIECES], len(title)


class Row(NamedTuple):
    features: list[tuple[int, ...]]
    """For each item, the embeddings that are summed."""
    copies: list[int]
    """For each item, the token that copies it."""
    tags_from: int
    image: NDArray[np.float32] | None
    items: list[Piece]
    joints: dict[tuple[int, int], str]
    """For two tokens that an unfamiliar mark joined, that mark."""
    tokens: Sequence[int] = ()
    styles: Sequence[int] = ()


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    """In lower case, but for such as "iPhone". Those that may be written without copying come first."""
    writable: int
    """With the reserved tokens."""
    marks: frozenset[str]
    """Those that sources had. A network reads any other as a space."""

    @classmethod
    def learn(cls, pairs: Sequence[tuple[Source, str]]) -> "Vocabulary":
        """A number is never writable, so none can be invented. Uses count once for each distinct target."""
        read: dict[str, set[int]] = defaultdict(set)
        written: dict[str, set[int]] = defaultdict(set)
        spellings: Counter[str] = Counter()
        owners: dict[str, int] = {}
        for source, target in pairs:
            owner, items, pieces = owners.setdefault(target, len(owners)), source.items()[0], split(target)
            copied = {item.key for item in items}
            spellings.update(piece.text for piece in pieces)
            for key in (key for item in items for key in item.key.split()):
                read[key].add(owner)
            for piece in _grouped(pieces, items):
                if piece.key not in copied and not any(map(str.isnumeric, filter(is_wordlike, piece.key))):
                    written[piece.key].add(owner)
        writable = _commonest(written)
        keys = list(dict.fromkeys([*writable, *_commonest(read)]))[:MOST_WORDS]
        usual = {text.lower(): text for text, _ in reversed(spellings.most_common())}
        marks = frozenset(key for key in _commonest(read) if not key[0].isalnum())
        mixed = {key: text for key, text in usual.items() if text not in (key.upper(), key.capitalize())}
        return cls([mixed.get(key, key) for key in keys], RESERVED + len(writable), marks)

    @property
    def size(self) -> int:
        """Of the embedding: the words, then the shapes and marks."""
        return self.first_shape + SHAPES + MARKS

    @cached_property
    def first_shape(self) -> int:
        return RESERVED + len(self.words)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word.lower(): number for number, word in enumerate(self.words, RESERVED)}

    def read(self, source: Source) -> Row:
        items, tags_from = source.items()
        between: dict[int, str] = {}
        if not source.keywords and any(item.key[0].isalnum() for item in items):
            items, tags_from, between = self._without_strange_marks(items, tags_from)
        known, shapes, writable = self._numbers.get, self.first_shape, self.writable
        marks = shapes + SHAPES
        numbers = [known(item.key, UNKNOWN) for item in items]
        firsts: dict[str, int] = {}
        copies = [
            number if UNKNOWN < number < writable else writable + firsts.setdefault(item.key, at)
            for at, (item, number) in enumerate(zip(items, numbers, strict=True))
        ]
        if source.keywords:
            return Row([self._keyword(item) for item in items], copies, tags_from, None, items, {})
        ends = [*(item.spaced for item in items[1:]), True]
        features: list[tuple[int, ...]] = [
            (number, shapes + form, shapes + case, marks + item.spaced + 2 * end + 4 * (at >= tags_from))
            for at, (item, number, end) in enumerate(zip(items, numbers, ends, strict=True))
            for form, case in [shape(item.text)]
        ]
        joints = {(copies[at - 1], copies[at]): mark for at, mark in between.items()}
        return Row(features, copies, tags_from, source.image, items, joints)

    def teach(self, source: Source, target: str) -> Row:
        """A word that can be neither written nor copied is left out of the lesson."""
        row = self.read(source)
        copies = {item.key: token for item, token in zip(row.items, row.copies, strict=True)}
        tokens, styles, spaced = [], [], False
        for word in _words(list(_grouped(split(target), row.items))):
            numbers = [copies.get(piece.key) or self._numbers.get(piece.key, UNKNOWN) for piece in word]
            is_sayable = all(
                piece.key in copies or UNKNOWN < number < self.writable
                for piece, number in zip(word, numbers, strict=True)
            )
            word[0] = word[0]._replace(spaced=spaced or word[0].spaced)
            spaced = not is_sayable and word[0].spaced
            if is_sayable:
                tokens += numbers
                styles += [style_of(p, self._usual(row, n)) for p, n in zip(word, numbers, strict=True)]
        return row._replace(tokens=[*tokens[: MOST_TOKENS - 1], END], styles=styles[: MOST_TOKENS - 1])

    def spell(self, row: Row, tokens: Sequence[int], styles: Sequence[int]) -> str:
        said = [styled(self._usual(row, token), style) for token, style in zip(tokens, styles, strict=False)]
        for at, pair in enumerate(pairwise(tokens) if row.joints else (), 1):
            if pair in row.joints:
                said[at] = row.joints[pair] + said[at].lstrip()
        return "".join(said).lstrip()

    def _without_strange_marks(
        self, items: list[Piece], tags_from: int
    ) -> tuple[list[Piece], int, dict[int, str]]:
        """With where the tags now begin, and each mark that joined two items, as in `QX-90`."""
        kept: list[Piece] = []
        between, hidden, titled = {}, list[Piece](), 0
        for at, item in enumerate(items):
            if not item.key[0].isalnum() and item.key not in self.marks:
                hidden.append(item)
                continue
            if hidden and kept and not any(piece.spaced for piece in (*hidden, item)):
                between[len(kept)] = join(hidden)
            kept.append(item._replace(spaced=True) if hidden else item)
            hidden, titled = [], titled + (at < tags_from)
        return kept, titled, between

    def _usual(self, row: Row, token: int) -> str:
        """As the source spells it, unless that is all in lower case."""
        if token < self.writable and token not in row.copies:
            return self.words[token - RESERVED]
        item = row.items[row.copies.index(token)]
        number = self._numbers.get(item.key) if item.text == item.key else None
        return item.text if number is None else self.words[number - RESERVED]

    def _keyword(self, item: Piece) -> tuple[int, ...]:
        """Its last piece counts twice, since that tells what kind of thing it is."""
        numbers = [self._numbers.get(key, UNKNOWN) for key in item.key.split()[-MOST_KEYWORD_PIECES:]]
        padding = [PAD] * (MOST_KEYWORD_PIECES - len(numbers))
        return (*(self.first_shape + part for part in shape(item.text)), numbers[-1], *numbers, *padding)


def _key(pieces: Sequence[Piece]) -> str:
    return " ".join(piece.key for piece in pieces)


def _commonest(uses: dict[str, set[int]]) -> list[str]:
    common = [key for key, owners in uses.items() if len(owners) >= FEWEST_USES]
    return sorted(common, key=lambda key: (-len(uses[key]), key))[:MOST_WORDS]


def _grouped(pieces: list[Piece], items: Sequence[Piece]) -> Iterator[Piece]:
    """The pieces, with those that spell a keyword made one."""
    phrases = sorted((item.key.split() for item in items if " " in item.key), key=len, reverse=True)
    keys, at = [piece.key for piece in pieces], 0
    while at < len(pieces):
        size = next((len(phrase) for phrase in phrases if keys[at : at + len(phrase)] == phrase), 1)
        run = pieces[at : at + size]
        yield Piece(join(run), _key(run), run[0].spaced) if size > 1 else run[0]
        at += size


def _words(pieces: list[Piece]) -> list[list[Piece]]:
    """Runs such as `KD43` and `2.5GHz`."""
    words: list[list[Piece]] = []
    for at, piece in enumerate(pieces):
        near = join(pieces[max(0, at - 2) : at + 2]) if at and not piece.spaced else ""
        before = pieces[at - 1].text[-1]
        is_decimal = "." in (before, piece.text) and _DECIMAL.search(near)
        if near and (is_decimal or (is_wordlike(before) and is_wordlike(piece.text))):
            words[-1].append(piece)
        else:
            words.append([piece])
    return words
