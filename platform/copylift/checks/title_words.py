"""Reading a title, in English or Chinese: its words, its brand and the kind of thing that it names."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import NamedTuple

import rjieba

from copylift.checks.lexicon import CONTENT, listed_entries, look_up
from copylift.checks.words import stem

CHINESE = "\u3400-\u9fff"
LONGEST_TITLE = 1000
"""Characters. What comes later is not read as words."""

_PIECE = re.compile(rf"(?:^-)?\d+(?:[.,]\d+)*|[{CHINESE}]|[^\W\d_{CHINESE}]+|%|(?<=\w)\+$")
_RUN = re.compile(rf"[{CHINESE}]+|[^\s{CHINESE},;|()\[\]【】，、；（）]+(?:(?<=\d),\d[^\s{CHINESE},]*)*|\S")  # noqa: RUF001
# These change what the word beside them means. They are spelt as stems.
_BEFORE = (
    r"faux|fak|pu|imitation|artificial|synthetic|vegan|anti|semi|(?:no|non|not|without)(?: \w+ly| very)?|"
    "仿|无|非|不|免|人 造"
)
_AFTER = "plated|toned|ton|effect|fre(?! (?:shipping|deliver|postag|return|gift|siz|standing))"
_IMITATED = "leather|sued|gold|silver|wood|silk|linen|marbl|denim|pearl|diamond|fur"
_QUALIFIED = re.compile(
    rf"(?<= )({_BEFORE}|(?:{_IMITATED})(?= (?:look|colou?r(?:ed)?|styl|lik) )) (?=\S)|"
    rf"(?<=\S) (?=(?:{_AFTER}) )"
)
_UNIT = re.compile(
    r"[mck]?m|m?l|[mk]?g|oz|lb|[gmt]b|[gm]hz|mah|mp|[wv]|inch|ft|litr|liter|rpm|pack|pcs?|piec|pair|count|%"
)
_YEAR = re.compile(r" 20[2-4]\d ")
_VARIANTS = " pro max plu mini ultra lit "
_COUNTS = (" pack of ", " set of ")
_BRAND = re.compile(r"(?:product )?(?:brand|vendor|manufacturer)(?: name)?|品牌")
_KIND = re.compile(r"(?:product |article |item )?(?:type|category|class)|类型|品类")
_PARTS = "strap band chain cap cup tie belt frame light glass camera"
"""After another kind of thing, these are more often its parts."""
_NAMING = ("unknown", "part", "other", "free")
_PLAIN = re.compile(rf" [^\W\d{CHINESE}]{{3,}}(?<!ed)(?<!onal) ")
_PLAIN_ROLES = ("noise", "number", "colour", "material", "feature")
_ASIDE = frozenset({"for", "with", "by", "in", "fits", "compatible"})


class Word(NamedTuple):
    """What stands or falls together: "faux leather", "64 GB", "T-shirt"."""

    start: int
    end: int
    key: str
    """As `spelling` gives it."""
    role: str
    """The lexicon's, or else "noise" or "code"."""
    aside: bool
    """It comes after "for", "with", a comma or the like."""


def spelling(text: str) -> str:
    """What stays the same however a text is cased, spaced or made plural, with a space at each end."""
    pieces = " ".join(filter(None, map(_spelt, text.split())))
    return _QUALIFIED.sub(lambda found: f"{found[1] or ''}_", f" {pieces} ")


@lru_cache(maxsize=1 << 16)
def _spelt(word: str) -> str:
    plain = re.sub("['’]s\\b", "", unicodedata.normalize("NFKC", word).casefold())
    return " ".join(map(stem, _PIECE.findall(plain)))


class Title:
    def __init__(self, text: str, attributes: Sequence[tuple[str, str]] = ()) -> None:
        self.text, self._attributes = text, attributes
        self.spelling = spelling(self.text)

    @cached_property
    def words(self) -> list[Word]:
        words: list[Word] = []
        aside = False
        for start, end in _spans(self.text[:LONGEST_TITLE]):
            key, role = _sense(self.text[start:end])
            if key.isspace():
                aside = aside or (len(words) > 1 and self.text[start:end] not in "&+/")
                continue
            aside = aside or (len(words) > 1 and key.strip() in _ASIDE)
            if words and words[-1].aside == aside and self._binds(words[-1], start, end, key, role):
                start = words.pop().start
                key, role = _sense(self.text[start:end])
            if (
                words
                and words[-1].key in (" new ", " hot ")
                and (self.said(words[-1:]).isupper() or role in _PLAIN_ROLES)
            ):
                words[-1] = words[-1]._replace(role="noise")  # but not in "New Balance"
            is_year = not words and _YEAR.fullmatch(key)
            words.append(Word(start, end, key, "noise" if is_year else role, aside))
        return words

    def says(self, phrase: str) -> bool:
        """Its words in order, in any case, singular or plural, and whatever qualifies them."""
        return spelling(phrase).replace("_", " ") in self.spelling.replace("_", " ")

    def said(self, words: Sequence[Word]) -> str:
        return self.text[words[0].start : words[-1].end]

    @cached_property
    def brand(self) -> list[Word]:
        """As the attributes name it. Where they name none, it is a first word that has no other meaning."""
        if named := [value for name, value in self._attributes if _BRAND.fullmatch(name)]:
            return self._find([name.partition(" by ")[0] for name in named])  # "HRX by Hrithik Roshan"
        first = next((word for word in self.words if word.role not in ("noise", "number")), None)
        is_name = first and first.role in ("unknown", "code") and not is_chinese(first.key)
        return [first] if first and is_name else []

    @cached_property
    def kinds(self) -> list[Word]:
        """The words that say what the thing is, the surest first. Any one of them will do."""
        words = [word for word in self.words if word not in self.brand]
        filed = self._find([value for name, value in self._attributes if _KIND.fullmatch(name)])[-1:]
        things = [word for word in words if word.role == "thing"]
        if chinese := [word for word in reversed(things) if is_chinese(word.key)]:
            return [*filed, *chinese]
        things = things[:1] + [word for word in things[1:] if word.key not in spelling(_PARTS)]
        unlisted = [w for w in words if w.role in _NAMING and not w.aside and _PLAIN.fullmatch(w.key)]
        main = [word for word in things if not word.aside]
        # In "Press for Shirts" the shirts are not the thing, but in "Acme X1, Black Kettle" the kettle is.
        own = [word for word in things if not _is_purpose(self.text[: word.start])]
        return [*(main[-1:] or own[:1] or ([] if filed else unlisted[-1:])), *filed]

    def describes_a_part(self, at: int) -> bool:
        """As "leather" does in "Watch with Leather Strap"."""
        return any(
            word.key in _parts() and (word.role != "thing" or word not in self.kinds)
            for word in self.words[at + 1 : at + 2]
        )

    @cached_property
    def runs(self) -> set[str]:
        """The spellings of whole words in a row. The colour or material of a part stays with the part."""
        words, runs = self.words, set()
        for last, word in enumerate(words):
            if not (word.role in ("colour", "material") and self.describes_a_part(last)):
                run = " "
                for earlier in reversed(words[max(0, last - 3) : last + 1]):
                    runs.add(run := earlier.key[:-1] + run)
        return runs

    def _find(self, names: Sequence[str]) -> list[Word]:
        for name in filter(str.strip, map(spelling, names)):
            for first in range(len(self.words) if name in self.spelling else 0):
                for last in range(first, min(first + len(name.split()), len(self.words))):
                    run = self.words[first : last + 1]
                    if name in spelling(self.said(run)) and (
                        not run[1:] or name not in spelling(self.said(run[1:]))
                    ):
                        return run
        return []

    def _binds(self, before: Word, start: int, end: int, key: str, role: str) -> bool:
        if before.key + key[1:] in _listed() or f"{before.key[:-1]}_{key[1:]}" in self.spelling:
            return True
        if is_chinese(key):  # the segmenter leaves the last character of 手机壳 alone
            return end - start == 1 and before.end == start and before.role != "noise"
        if key[1].isdigit():  # "120 x 170", "1 1/2", "pack of 6"
            is_fraction = before.role == "number" and "/" in self.text[start:end]
            return (
                is_fraction
                or before.key in _COUNTS
                or (before.key[1].isdigit() and before.key.endswith(" x "))
            )
        if before.key[1].isdigit() and (key == " x " or _UNIT.fullmatch(key.strip())):
            return True
        return (
            role == "suffix"
            or before.key + key[1:] in _COUNTS
            or (key in _VARIANTS and before.role in ("unknown", "code", "number"))
        )


def is_chinese(text: str) -> bool:
    return not text.isascii() and re.search(f"[{CHINESE}]", text) is not None


def _is_purpose(before: str) -> bool:
    return re.search(r"(?i)\b(?:for|with|fits)\b[^,|]*$", before) is not None


def _spans(text: str) -> list[tuple[int, int]]:
    spans = [run.span() for run in _RUN.finditer(text)]
    return [part for span in spans for part in _segmented(text, *span)] if is_chinese(text) else spans


def _segmented(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    run = text[start:end]
    for word in rjieba.cut(run, False) if is_chinese(run) else [run]:
        yield start, start + len(word)
        start += len(word)


@lru_cache(maxsize=1 << 16)
def _sense(word: str) -> tuple[str, str]:
    key = spelling(word)
    if listed := _listed().get(key):
        return key, listed
    if is_chinese(word):
        return key, "thing" if word.endswith(_lists()["endings"]) else "colour" if word[
            -1
        ] == "色" else "unknown"
    if word[0].isdigit() and (len(key.split()) == 1 or _UNIT.fullmatch(key.split(maxsplit=1)[-1].strip())):
        return key, "number"
    if (word[0].isdigit() and (" x " in key or "/" in word)) or (
        key.startswith(_COUNTS) and key not in _COUNTS
    ):
        return key, "number"
    if any(map(str.isdigit, word)):
        return key, "code"
    role = look_up(word.lower().strip(".:!*\"'"))[1].role
    return key, "feature" if "_" in key and role not in CONTENT - {"unknown"} else role


@cache
def _listed() -> dict[str, str]:
    """The role of each listed word or phrase, by its spelling."""
    phrases = ((entry, sense.role) for entry, sense in listed_entries() if "_" in entry)
    roles: dict[str, str] = {
        spelling(entry.replace("_", " ")): role for entry, role in phrases if role in CONTENT
    }
    listed = (("part", _lists()["parts"]), ("thing", _lists()["kinds"]), ("noise", _lists()["noise"]))
    return roles | {spelling(entry.replace("_", " ")): role for role, entries in listed for entry in entries}


@cache
def _parts() -> set[str]:
    listed = (entry for entry, sense in listed_entries() if sense.role == "part")
    return {spelling(entry.replace("_", " ")) for entry in (*listed, *_lists()["parts"])}


@cache
def _lists() -> dict[str, tuple[str, ...]]:
    lists = tomllib.loads((files(__package__) / "vocabulary" / "titles.toml").read_text("utf-8"))
    return {name: tuple(entries.split()) for name, entries in lists.items()}
