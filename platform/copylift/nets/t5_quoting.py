"""T5 for short titles and keyword copy. What its vocabulary would damage goes through a slot, unchanged."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from copylift.nets.seq_pieces import is_wordlike, split
from copylift.nets.seq_vocabulary import Source
from copylift.nets.t5_alphabet import SLOT, SLOTS, Alphabet
from copylift.nets.t5_decoding import Decoder, Decoders
from copylift.nets.t5_examples import Example

MOST_ADDED = 3
"""Sentences, for keywords that a text left out."""
_SPECIAL = re.compile(r"<(?:unk|pad|/s|extra_id_\d+)>")
_BETWEEN_CHINESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")


class Quoter:
    def __init__(self, folder: Path) -> None:
        alphabet = Alphabet(folder)
        self.can_spell = lru_cache(1 << 16)(lambda word: "<" not in word and alphabet.can_spell(word))

    def prompt(self, source: Source) -> tuple[str, list[str]]:
        """With what each slot stands for. Every keyword has a slot, so that it is used as it was given."""
        if source.keywords:
            quoted = list(source.keywords[:SLOTS])
            shown = (" ".join(filter(self.can_spell, keyword.split())) for keyword in quoted)
            return " ".join(f"<{slot}> {keyword}" for slot, keyword in enumerate(shown)), quoted
        words = [*_cased(source.title).split(), *(["|", *source.tags.split()] if source.tags else [])]
        quoted = list(dict.fromkeys(word for word in words if not self.can_spell(word)))[:SLOTS]
        slots = {word: f"<{slot}>" for slot, word in enumerate(quoted)}
        return " ".join(
            slots.get(word, word) for word in words if word in slots or self.can_spell(word)
        ), quoted

    def example(self, source: Source, text: str) -> Example | None:
        """None if T5 could not write the text."""
        prompt, quoted = self.prompt(source)
        slots = {words.lower(): slot for slot, words in enumerate(quoted)}
        parts = re.split(f"(?i)({_any_of(quoted)})", text) if quoted else [text]
        if not all(self.can_spell(word) for part in parts[::2] for word in part.split()):
            return None
        parts[1::2] = [f"<{slots.get(part.lower(), 0)}>" for part in parts[1::2]]
        return Example(prompt, "".join(parts))


class T5Writer:
    def __init__(self, folder: Path) -> None:
        self._quoter, self._decoders = Quoter(folder), Decoders(folder, 0)

    def write(self, sources: Sequence[Source], beam: int) -> list[list[str]]:
        """The texts that the search finds for each source, best first."""
        shares = self._decoders.map(partial(self._write, beam=beam), sources)
        return [texts for share in shares for texts in share]

    def _write(self, decoder: Decoder, sources: Sequence[Source], beam: int) -> list[list[str]]:
        prompts = [self._quoter.prompt(source) for source in sources]
        found = decoder.search([prompt for prompt, _ in prompts], beam)
        if any(source.keywords for source in sources):
            for targets, whole in zip(found, _completed(decoder, prompts, found), strict=True):
                targets += [] if whole in targets else [whole]
        return [
            [_render(target, quoted, is_prose=bool(source.keywords)) for target in targets]
            for source, (_, quoted), targets in zip(sources, prompts, found, strict=True)
        ]


def _completed(
    decoder: Decoder, prompts: Sequence[tuple[str, list[str]]], found: list[list[str]]
) -> list[str]:
    """Each prompt's fullest text, where T5 is made to open a further sentence with each keyword left out."""
    texts = [max(targets, key=lambda target: len(_slots(target))) for targets in found]
    for _ in range(MOST_ADDED):
        unused = (
            set(range(len(quoted))) - _slots(text) for (_, quoted), text in zip(prompts, texts, strict=True)
        )
        openings = {at: f"{texts[at]} <{min(slots)}>" for at, slots in enumerate(unused) if slots}
        written = decoder.go_on([prompts[at][0] for at in openings], list(openings.values()))
        for (at, opening), text in zip(openings.items(), written, strict=True):
            rest, stop, _ = text.removeprefix(opening).partition(".")
            is_new = stop and text.startswith(opening) and _slots(rest).isdisjoint(_slots(opening))
            texts[at] = f"{opening}{rest if is_new else ''}."
    return texts


def _slots(target: str) -> set[int]:
    return set(map(int, SLOT.findall(target)))


def _render(target: str, quoted: Sequence[str], *, is_prose: bool) -> str:
    def filled(slot: re.Match[str]) -> str:
        words = quoted[int(slot[1])] if int(slot[1]) < len(quoted) else ""
        opens = is_prose and slot.string[: slot.start()].rstrip()[-1:] in ".!?"
        return (
            words[:1].upper() + words[1:] if opens and words[:2].isascii() and words[:2].islower() else words
        )

    target = re.sub(r"(?<=[-/(]) (?=<\d)", "", _SPECIAL.sub("", target))
    text = " ".join(SLOT.sub(filled, target).split())
    return _BETWEEN_CHINESE.sub("", text) if is_prose else text


def _cased(title: str) -> str:
    """T5 copies far better than it changes case, so a title without capitals is given its likely ones."""
    if not title.islower():
        return title
    cased = (word.capitalize() if word.isalpha() else word.upper() for word in title.split())
    return " ".join(new if word.isascii() else word for word, new in zip(title.split(), cased, strict=True))


def _any_of(phrases: Sequence[str]) -> str:
    """As whole words, the longest first."""

    def whole(phrase: str) -> str:
        before, after = (is_wordlike(piece.text) for piece in (split(phrase)[0], split(phrase)[-1]))
        return r"(?<![a-z\d])" * before + re.escape(phrase) + r"(?![a-z\d])" * after

    return "|".join(map(whole, sorted(phrases, key=len, reverse=True)))
