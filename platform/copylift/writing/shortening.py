"""Short titles without a model: the words of the long title that matter most, in their order."""

from collections.abc import Iterable
from itertools import groupby

from copylift.checks.lexicon import CONTENT
from copylift.checks.title_words import Title, Word, is_chinese, spelling
from copylift.checks.titles import width_of

_AUDIENCES = " men women boy girl kid unisex ladi baby 男 士 女 士 男 款 女 款 儿 童 "
_WORTH = {
    "code": 8,
    "colour": 5,
    "unknown": 4,
    "number": 4,
    "thing": 3,
    "material": 3,
    "size": 2,
    "feature": 2,
}
_JOINERS = ("and", "with", "for", "of", "in")


def shorten(title: Title, width: int, unlike: Iterable[Title] = ()) -> str:
    """The brand and the kind of thing always stay, even if they alone are too wide.

    A word that tells it from each title that it must be `unlike` comes next.
    """
    words = title.words
    useful = [word for word in words if word.role not in ("noise", "claim")]
    if useful == words and width_of(title.text) <= width:
        return title.text
    kept = {*title.brand, *title.kinds[:1]}
    ranked = sorted((word for word in useful if _worth(title, word)), key=lambda word: -_worth(title, word))
    telling = [word for other in unlike for word in ranked if word.key not in other.spelling]
    for word in [*telling, *ranked]:
        more = kept | _with_its_like(title, word)
        if all(word.key not in other.key for other in kept) and width_of(_joined(title, more)) <= width:
            kept = more
    return _joined(title, kept or set((useful or words)[:1])) or title.text


def _with_its_like(title: Title, word: Word) -> set[Word]:
    """Half of "Black & White" or of "Cotton Silk" would mislead, and so would the 15 of "iPhone 15"."""
    if word.key.strip().isdigit():
        return {word, title.words[title.words.index(word) - 1]}
    runs = groupby(title.words, lambda other: other.role in (word.role, "and"))
    run = next(run for run in (set(words) for _, words in runs) if word in run)
    return (
        {other for other in run if other.role == word.role} if word.role in ("colour", "material") else {word}
    )


def _worth(title: Title, word: Word) -> float:
    """Nothing, for a word that needs its neighbours or that only praises."""
    words = title.words
    at = words.index(word)
    following = words[at + 1] if at + 1 < len(words) else None
    if not at and not title.brand and word.role in ("praise", "other"):
        return 9  # perhaps a brand that is also a word
    if (word.role not in CONTENT and word.role != "code") or word.key == spelling("free"):
        return 0
    worth: float = _WORTH.get(word.role, 0)
    if following and following.role in ("part", "whole", "measure") and following not in title.kinds:
        return 0  # the strap is what is "leather" in "leather strap"
    if word.role in ("number", "code") and not any(map(str.isalpha, word.key)):
        worth = 6 if at and words[at - 1].role == "unknown" else 0  # "iPhone 15", but not "14 place"
    elif word.role == "code" and word.end - word.start < 4:
        worth = 4
    if word.key in _AUDIENCES:
        worth = 5.5
    elif following and following in title.kinds[:1] and word.role in ("unknown", "thing"):
        worth = 7  # "running shoes"
    elif title.brand and word.role == "unknown" and 0 < at - words.index(title.brand[-1]) <= 1:
        worth = 6.5  # the product line
    return worth and worth - 2 * word.aside * (word.role != "colour") - at / 100


def _joined(title: Title, kept: set[Word]) -> str:
    """Neighbours keep what stood between them, and so do two that only a word such as "and" parts."""
    text, last = "", -1
    for at, word in enumerate(title.words):
        if word not in kept:
            continue
        said = title.said([word])
        if text:
            between = title.text[title.words[last].end : word.start]
            is_joined = at - last == 2 and title.words[at - 1].role in _JOINERS
            if not (is_joined or (at - last == 1 and between.strip() in ("", "&", "+", "/"))):
                between = "" if is_chinese(text[-1]) and is_chinese(said[0]) and " " not in between else " "
            text += between
        text, last = text + said, at
    return text
