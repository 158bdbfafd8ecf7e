"""A shop's own rules for copy."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from copylift.checks.findings import Finding
from copylift.errors import InputError

MOST_CHARACTERS = 5000
MOST_PHRASES = 5000
LONGEST_PHRASE = 200
TITLE_WIDTHS = range(6, 151)

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"


@dataclass(frozen=True)
class Policy:
    banned: Sequence[str] = ()
    required: Sequence[str] = ()
    proven: Sequence[str] = ()
    """Phrases that the shop stands behind for every product, such as "free returns"."""
    fewest_words: int = 4
    most_characters: int = MOST_CHARACTERS
    title_width: int = 30
    """Of a short title, in the columns of a Latin letter."""

    def __post_init__(self) -> None:
        for name in ("banned", "required", "proven"):
            object.__setattr__(self, name, _tidied(name, getattr(self, name)))
        if not 1 <= self.fewest_words * 2 <= self.most_characters <= MOST_CHARACTERS:
            raise InputError(
                f"No text could have {self.fewest_words:,} words and at most {self.most_characters:,} "
                f"characters. Ask for 1 word or more, and for {MOST_CHARACTERS:,} characters or fewer."
            )
        if self.title_width not in TITLE_WIDTHS:
            raise InputError(f"A short title's width is from {TITLE_WIDTHS[0]} to {TITLE_WIDTHS[-1]}.")
        for phrase in self.required:
            if banned := next(find_phrases(self.banned, phrase), None):
                raise InputError(f"'{phrase}' is required, but '{banned[0]}' is banned. Drop one of the two.")

    def find_banned(self, text: str) -> Iterator[Finding]:
        for match in find_phrases(self.banned, text):
            yield Finding("banned", f"says '{match[0]}', which the shop has banned", *match.span())

    def find_missing(self, text: str) -> Iterator[Finding]:
        for phrase in self.required:
            if not any(find_phrases([phrase], text)):
                yield Finding("required", f"lacks '{phrase}', which the shop requires")

    def vouched_for(self, text: str) -> list[tuple[int, int]]:
        """The spans that need no support from a product's data."""
        return [match.span() for match in find_phrases((*self.proven, *self.required), text)]


def find_phrases(phrases: Sequence[str], text: str) -> Iterator[re.Match[str]]:
    """Whole words in any case, singular or plural, however spaced or hyphenated. `*` ends a word freely."""
    return _pattern(tuple(phrases)).finditer(text) if phrases else iter(())


@lru_cache(maxsize=MOST_PHRASES)
def _pattern(phrases: tuple[str, ...]) -> re.Pattern[str]:
    def spelled(phrase: str) -> str:
        parts = (re.escape(part) for part in re.split(r"[\s\-\u2010-–]+", phrase) if part)
        body = re.sub("['’]", "['’]", r"[\s\-\u2010-–]*".join(parts)).replace(r"\*", r"\w*")
        before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[0]) else ""
        return before + body + (f"(?:e?s)?(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else "")

    return re.compile("|".join(map(spelled, sorted(phrases, key=len, reverse=True))), re.IGNORECASE)


def _tidied(name: str, phrases: Sequence[str]) -> tuple[str, ...]:
    spaced = [unicodedata.normalize("NFC", " ".join(phrase.split())) for phrase in phrases]
    if len(spaced) > MOST_PHRASES:
        raise InputError(f"There are more than {MOST_PHRASES:,} {name} phrases, which is the limit.")
    for phrase in spaced:
        if not phrase.strip("*-\u2010– ") or len(phrase) > LONGEST_PHRASE or "*" in phrase[:-1]:
            raise InputError(
                f"'{phrase[:LONGEST_PHRASE]}' cannot be a {name} phrase. Give up to {LONGEST_PHRASE} "
                "characters, with `*` only at the end."
            )
    return tuple({phrase.casefold(): phrase for phrase in spaced}.values())
