"""Sets of keywords: as a user types them, as a text holds them, and as a product's data gives them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from random import Random

import msgspec

from copylift.catalog.text import one_line, without_links_and_emoji
from copylift.checks.facts import Facts
from copylift.checks.lexicon import CONTENT, look_up
from copylift.checks.phrases import read
from copylift.checks.terms import Term
from copylift.checks.title_words import CHINESE, Title, is_chinese, spelling
from copylift.checks.words import is_negated, is_run_on, own_statements

MOST_KEYWORDS, LONGEST_KEYWORD = 20, 80
MOST_DERIVED = 12
LONGEST_TEXT = 400
"""The characters of a text that are learnt from."""

_BETWEEN = re.compile(r"[,;|\n，、；]")  # noqa: RUF001
_NUMBER = re.compile(r"(?<![\w,.])[1-9]\d{0,2}(?:(?:,000)+\b|(?:,\d{3})+(?= )|,\d(?= [a-zA-Z]{1,2}\b))")
"""With a comma that parts no keywords: "1,000", "1,250 ml" and "1,5 l"."""
_BESIDE_CHINESE = re.compile(rf"(?<=[{CHINESE}])\s+|\s+(?=[{CHINESE}])")
_DESCRIBING = re.compile(r"colou?r|material|fabric|pattern|fit\b|style|finish|颜色|材质|风格|图案")
_AUDIENCE = re.compile(r"gender|ideal for")

Keywords = tuple[str, ...]


def as_set(keywords: Iterable[str]) -> Keywords:
    """In one order and without repeats, so that the order in which they were given changes nothing."""
    tidied = sorted({one_line(keyword) for keyword in keywords}, key=lambda word: (word.casefold(), word))
    return tuple({word.casefold(): word for word in tidied if any(map(str.isalnum, word))}.values())


def parse(cell: str | None) -> Keywords:
    """Between commas, semicolons, bars or lines. Chinese keywords may have only spaces between them."""
    with suppress(msgspec.MsgspecError):  # a list in Parquet or JSON
        return as_set(msgspec.json.decode(cell or "", type=list[str]))
    guarded = _NUMBER.sub(lambda number: number[0].replace(",", "\0"), cell or "")
    parts = [part.replace("\0", ",") for part in _BETWEEN.split(guarded)]
    return as_set(_BESIDE_CHINESE.split(parts[0]) if len(parts) == 1 else parts)


def find_fault(keywords: Keywords) -> str | None:
    if not keywords:
        return "there are no keywords"
    if len(keywords) > MOST_KEYWORDS:
        return f"there are {len(keywords):,} keywords, and the limit is {MOST_KEYWORDS}"
    if max(map(len, keywords)) > LONGEST_KEYWORD:
        return f"a keyword is longer than {LONGEST_KEYWORD} characters; put commas between keywords"
    return None


def as_prose(description: str) -> str:
    """Its first statements about the product, as sentences: as many as a set of keywords can stand for."""
    sentences: list[str] = []
    for statement in own_statements(without_links_and_emoji(description[: 10 * LONGEST_TEXT])):
        if is_negated(statement) or is_run_on(statement):
            continue
        said = one_line(statement).strip("-*–: ")
        ending = "。" if is_chinese(said) else "." * (said[-1:] not in ".!?")
        more = " ".join([*sentences, said + ending])
        if len(more) > LONGEST_TEXT or (sentences and len(list(_found_in(more))) > MOST_DERIVED):
            break
        sentences.append(said + ending)
    return " ".join(sentences).replace("。 ", "。")


def keywords_in(text: str, chance: Random | None = None) -> Keywords:
    """Every phrase that states a fact, or a writer would learn to invent. With `chance`, some are cut up."""
    return as_set(list(_found_in(text, chance))[:MOST_KEYWORDS])


def keywords_of(facts: Facts) -> Keywords:
    """Its brand, audience and kind, what its attributes say of its look, and its description's phrases."""
    title = Title(facts.title, facts.pairs)
    described = list(_found_in(as_prose(facts.words)))
    listed = [_plain(value) for name, value in facts.pairs if _DESCRIBING.search(name)]
    extras = [*(_plain(title.said([kind])) for kind in title.kinds[:1]), *names_of(title, facts), *listed]
    if not described:
        extras += [_plain(title.said([word])) for word in title.words if word.role in CONTENT - {"unknown"}]
    kept = described[:MOST_DERIVED]
    for keyword in extras:
        if len(keyword) <= LONGEST_KEYWORD and not any(spelling(keyword) in spelling(own) for own in kept):
            kept.append(keyword)
    return as_set(kept[:MOST_KEYWORDS])


def names_of(title: Title, facts: Facts) -> tuple[str, str]:
    """Whom it is for, and its brand. Either may be blank."""
    audience = next((value.lower() for name, value in facts.pairs if _AUDIENCE.fullmatch(name)), "")
    return audience * audience.endswith(("men", "s")), title.said(title.brand) if title.brand else ""


def with_names(text: str, facts: Facts, chance: Random) -> tuple[str, Keywords]:
    """A text and its keywords. Keywords name brand and audience, so some texts are made to as well."""
    title, keywords = Title(facts.title, facts.pairs), list(keywords_in(text, chance))
    kinds = [re.escape(title.said([kind])) for kind in title.kinds[:1]]
    place = re.search(rf"(?i)\b{kinds[0]}s?\b(?=[,.]| (?:with|has|that)\b)", text) if kinds else None
    if place and not is_chinese(text):
        audience, brand = names_of(title, facts)
        for joiner, name in (("by", brand), ("for", audience)):
            if name and name.casefold() not in text.casefold() and chance.random() < 0.6:
                text = f"{text[: place.end()]} {joiner} {name}{text[place.end() :]}"
                keywords.append(name)
    return text, as_set(keywords[-MOST_KEYWORDS:])


def _found_in(text: str, chance: Random | None = None) -> Iterator[str]:
    if is_chinese(text):
        title = Title(text)
        yield from (title.said([word]) for word in title.words if word.role in ("thing", "colour", "code"))
        return
    for sentence in re.split(r"(?<=[.!?]) (?![a-z])", text):
        for is_fact, run in groupby(read(sentence), _states_a_fact):
            for terms in _cut(list(run), sentence, chance) if is_fact else ():
                said = sentence[terms[0].start : terms[-1].end]
                if len(said) <= LONGEST_KEYWORD and any(
                    term.role not in ("whole", "measure") for term in terms
                ):
                    yield said if terms[0].start else _plain(said[: terms[0].end]) + said[terms[0].end :]


def _states_a_fact(term: Term) -> bool:
    return term.role in CONTENT


def _cut(terms: list[Term], sentence: str, chance: Random | None) -> Iterator[Sequence[Term]]:
    """Only words that describe the product are parted: "short" stays with its "sleeves"."""
    start = 0
    if chance and terms[-1].role in ("thing", "unknown"):
        for at in range(1, len(terms)):
            is_apart = sentence[terms[at].start - 1] == " " and terms[at].role not in (
                "part",
                "whole",
                "measure",
            )
            if is_apart and terms[at - 1].role not in ("number", "shape") and chance.random() < 0.6:
                yield terms[start:at]
                start = at
    yield terms[start:]


def _plain(words: str) -> str:
    """Without the capitals of a title or an attribute, unless it may be a name."""
    is_common = all(look_up(word)[1].role != "unknown" for word in re.findall(r"\w{2,}", words.lower()))
    return words.lower() if is_common and (words.istitle() or words == words.capitalize()) else words
