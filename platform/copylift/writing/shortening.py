"""Short titles without a model: the words of the long title that matter most, in their order."""

from collections.abc import Iterable

from copylift.checks.title_words import Title, is_chinese, spelling
from copylift.checks.titles import width_of

MOST_WORDS = 60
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
    "shape": 1,
}
_JOINERS = ("and", "with", "for", "of", "in")


def shorten(title: Title, width: int, unlike: Iterable[Title] = ()) -> str:
    """The brand and the kind of thing always stay, even if they alone are too wide.

    The words that tell it from each title that it must be `unlike` come next.
    """
    words = title.words
    useful = [at for at, word in enumerate(words) if word.role not in ("noise", "claim")]
    if len(useful) == len(words) and width_of(title.text) <= width:
        return title.text
    kept = {at for at, word in enumerate(words) if word in title.brand or word in title.kinds[:1]}
    worths = {at: _worth(title, at) for at in useful[:MOST_WORDS]}
    ranked = sorted(filter(worths.get, worths), key=lambda at: at / 100 - worths[at])
    telling = [at for other in unlike for at in ranked if words[at].key not in other.spelling]
    for at in [*telling, *ranked]:
        more = kept | _with_its_like(title, at)
        is_new = all(words[at].key not in words[other].key for other in kept)
        if is_new and width_of(_joined(title, more)) <= width:
            kept = more
    return _joined(title, kept or set(useful[:1])) or title.text


def _with_its_like(title: Title, at: int) -> set[int]:
    """Half of "Black & White" would mislead, as would half of "iPhone 15" or of "leather strap"."""
    words, role = title.words, title.words[at].role
    if words[at].key.strip().isdigit():
        return {at - 1, at}
    first = last = at
    if role in ("colour", "material"):
        while first and words[first - 1].role in (role, "and"):
            first -= 1
        while last + 1 < len(words) and words[last + 1].role in (role, "and"):
            last += 1
    run = {place for place in range(first, last + 1) if words[place].role == role}
    return run | {max(run) + 1} if _describes_a_part(title, max(run)) else run


def _describes_a_part(title: Title, at: int) -> bool:
    following = title.words[at + 1 : at + 2]
    return any(word.role in ("part", "whole", "measure") and word not in title.kinds for word in following)


def _worth(title: Title, at: int) -> float:
    """Nothing, for a word that needs its neighbours or that only praises."""
    words, word = title.words, title.words[at]
    if not at and not title.brand and word.role in ("praise", "other"):
        return 9  # perhaps a brand that is also a word
    if word.role not in _WORTH or word.key == spelling("free"):
        return 0
    if word.role in ("number", "code") and not any(map(str.isalpha, word.key)):
        is_model = at and words[at - 1].role == "unknown"  # "iPhone 15", but not "14 place"
        worth: float = 6 if is_model else 0
    elif word.key in _AUDIENCES:
        worth = 5.5
    elif _describes_a_part(title, at):
        worth = 1
    elif word.role in ("unknown", "thing") and title.kinds and words[at + 1 : at + 2] == title.kinds[:1]:
        worth = 7  # "running shoes"
    elif word.role == "unknown" and title.brand and words[at - 1 : at] == title.brand[-1:]:
        worth = 6.5  # the product line
    else:
        worth = 4 if word.role == "code" and word.end - word.start < 4 else _WORTH[word.role]
    return worth / 2 if word.aside and word.role != "colour" else worth


def _joined(title: Title, kept: set[int]) -> str:
    """Neighbours keep what stood between them, and so do two that only a word such as "and" parts."""
    text, last = "", -1
    for at in sorted(kept):
        said = title.said([word := title.words[at]])
        if text:
            between = title.text[title.words[last].end : word.start]
            is_joined = at - last == 2 and title.words[at - 1].role in _JOINERS
            if not (is_joined or (at - last == 1 and between.strip() in ("", "&", "+", "/"))):
                between = "" if is_chinese(text[-1]) and is_chinese(said[0]) and " " not in between else " "
            text += between
        text, last = text + said, at
    return text
