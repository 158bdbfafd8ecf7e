"""Short titles without a model: the words of the long title that matter most, in their order."""

from collections.abc import Iterable

from copylift.checks.title_words import Title, Word, is_chinese, spelling
from copylift.checks.titles import width_of

MOST_WORDS, NAME_WORDS = 60, 3
_DESCRIBING = ("colour", "material", "size", "shape", "feature", "number", "thing", "measure", "whole")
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

    The words that tell it from each title that it must be `unlike` come next, and then its name.
    """
    words = title.words
    useful = [at for at, word in enumerate(words) if word.role not in ("noise", "claim")]
    if len(useful) == len(words) and width_of(title.text) <= width:
        return title.text
    kept = {at for at, word in enumerate(words) if word in title.brand or word in title.kinds[:1]}
    worths = {at: _worth(title, at) for at in useful[:MOST_WORDS]}
    ranked = sorted(filter(worths.get, worths), key=lambda at: at / 100 - worths[at])
    telling = [at for other in unlike for at in ranked if words[at].key not in other.spelling]
    name = _name(title, useful)
    choices = [
        *((at, _with_its_like(title, at)) for at in telling),
        *((at, {at - 1, at}) for at in ranked if words[at].aside and _is_model(title, at)),  # what it fits
        *((at, set(name[: count + 1])) for count, at in enumerate(name)),
        *((at, _with_its_like(title, at)) for at in ranked),
    ]
    for at, more in choices:
        is_new = all(words[at].key not in words[other].key for other in kept)
        if is_new and width_of(_joined(title, kept | more)) <= width:
            kept |= more
    return _joined(title, kept or set(useful[:1])) or title.text


def _name(title: Title, useful: list[int]) -> list[int]:
    """Its first words, up to one that describes: "The North Face", "Apple iPhone 15 Pro Max"."""
    name: list[int] = []
    for at in useful[: NAME_WORDS + 1]:
        word = title.words[at]
        is_naming = word.role not in _DESCRIBING or (
            word.key.strip().isdigit() and title.words[at - 1].role != "part"
        )
        if (
            word.aside
            or is_chinese(word.key)
            or (name and at > name[-1] + 1)
            or not (is_naming or word in title.brand)
        ):
            break
        name.append(at)
    name = name[: NAME_WORDS + (bool(name) and title.words[name[0]].role == "article")]
    while name and title.words[name[-1]].role in (*_JOINERS, "article"):
        name.pop()
    return name


def _with_its_like(title: Title, at: int) -> set[int]:
    """Half of "Black & White" would mislead, as would half of "iPhone 15" or of "leather strap"."""
    words, role = title.words, title.words[at].role
    if _is_model(title, at):
        return {at - 1, at}
    first = last = at

    def is_like(word: Word) -> bool:
        return (
            word.key in _AUDIENCES
            if words[at].key in _AUDIENCES
            else word.role == role in ("colour", "material")
        )

    if is_like(words[at]):
        while first and (is_like(words[first - 1]) or words[first - 1].role == "and"):
            first -= 1
        while last + 1 < len(words) and (is_like(words[last + 1]) or words[last + 1].role == "and"):
            last += 1
    run = {place for place in range(first, last + 1) if words[place].role != "and"}
    return run | {max(run) + 1} if _describes_a_part(title, max(run)) else run


def _describes_a_part(title: Title, at: int) -> bool:
    """Or an aspect, as in "slim fit"."""
    following = title.words[at + 1 : at + 2]
    return title.describes_a_part(at) or any(word.role in ("whole", "measure") for word in following)


def _is_model(title: Title, at: int) -> bool:
    """As in "iPhone 15" and "iPhone 15 Pro", but not "14 place"."""
    word = title.words[at]
    is_numbered = word.key.strip().isdigit() or (
        word.role == "code" and title.said([word]).split()[0].isdigit()
    )
    return is_numbered and at > 0 and title.words[at - 1].role == "unknown"


def _worth(title: Title, at: int) -> float:
    """Nothing, for a word that needs its neighbours or that only praises."""
    words, word = title.words, title.words[at]
    if _is_model(title, at):
        return 7.5
    if word.role not in _WORTH or word.key == spelling("free"):
        return 0
    if word.role in ("number", "code") and not any(map(str.isalpha, word.key)):
        return 0
    if word.key in _AUDIENCES:
        worth = 5.5
    elif word.role == "number":
        worth = 5.2
    elif _describes_a_part(title, at):
        worth = 1
    elif word.role in ("unknown", "thing") and title.kinds and words[at + 1 : at + 2] == title.kinds[:1]:
        worth = 7  # "running shoes"
    elif word.role == "unknown" and title.brand and words[at - 1 : at] == title.brand[-1:]:
        worth = 6.5  # the product line
    else:
        worth = 4 if word.role == "code" and word.end - word.start < 4 else _WORTH[word.role]
    return worth / 2 if word.aside and word.role not in ("colour", "number") else worth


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
