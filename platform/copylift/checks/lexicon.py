"""What English words do in copy, from the lists in `vocabulary/`.

In a list, `_` joins the words of one entry, `a=b` makes two entries the same thing, and `a>b` says that
what is `a` is also `b`. An entry stands for its inflections too.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal, cast, get_args

import Stemmer

from copylift.checks.findings import ClaimKind

Joiner = Literal[
    "article", "pointer", "shopper", "and", "with", "is", "of", "in", "for", "fits", "over", "no", "not",
    "non", "other", "free", "comma", "colon", "pause",
]  # fmt: skip
Content = Literal[
    "colour", "material", "size", "shape", "feature", "lacking", "suffix", "part", "measure", "whole",
    "thing", "claim", "number", "name", "unknown",
]  # fmt: skip
Role = Joiner | Content | Literal["praise"]
CONTENT = frozenset(get_args(Content))
VALUES = frozenset({"colour", "material", "size", "shape", "feature", "number"})
NOUNS = frozenset({"thing", "name"})

_STEMMER = Stemmer.Stemmer("english", 0)


@dataclass(frozen=True, slots=True)
class Sense:
    key: str
    """The same for every way of saying one thing."""
    role: Role
    implies: tuple[str, ...] = ()
    claim: ClaimKind | None = None


@dataclass(frozen=True)
class Lexicon:
    by_word: dict[str, Sense]
    by_stem: dict[str, Sense]
    phrases: dict[tuple[str, str], list[tuple[tuple[str, ...], Sense]]]
    """By their first two stems, the longest first."""


@lru_cache(maxsize=1 << 16)
def look_up(word: str) -> tuple[str, Sense]:
    """The stem and the sense of a word in lower case."""
    known = lexicon()
    plain = word if word in known.by_word else word.removesuffix("'s")
    stem: str = _STEMMER.stemWord(plain)
    sense = known.by_word.get(plain) or known.by_word.get(plain.removesuffix("s")) or known.by_stem.get(stem)
    return stem, sense or Sense(stem, "unknown")


@cache
def lexicon() -> Lexicon:
    known = Lexicon({}, {}, {})
    for spelling, sense in listed_entries():
        stems = tuple(_STEMMER.stemWords(spelling.split("_")))
        if len(stems) > 1:
            known.phrases.setdefault((stems[0], stems[1]), []).append((stems, sense))
        else:
            known.by_word.setdefault(spelling, sense)
            known.by_stem.setdefault(stems[0], sense)
    for phrases in known.phrases.values():
        phrases.sort(key=lambda phrase: -len(phrase[0]))
    return known


def listed_entries() -> Iterator[tuple[str, Sense]]:
    """Where two lists hold a word or its stem, the earlier decides."""
    for name in ("grammar", "facts", "claims", "opinion"):
        lists = tomllib.loads((files(__package__) / "vocabulary" / f"{name}.toml").read_text("utf-8"))
        for heading, entries in lists.items():
            for entry in entries.split():
                same, *implied = entry.split(">")
                spellings = same.split("=")
                if name == "claims":
                    sense = Sense(spellings[0], "claim", tuple(implied), cast(ClaimKind, heading))
                else:
                    sense = Sense(spellings[0], cast(Role, heading), tuple(implied))
                yield from ((spelling, sense) for spelling in spellings)
