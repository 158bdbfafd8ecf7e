"""What the writer is told about a product, and how what it writes becomes a text.

Each fact has a numbered slot. T5 reads `<7> a keyhole neck` and may write `<7>` to quote it, so a quoted
fact cannot be misspelt, cut short or damaged by the vocabulary, and costs one step of decoding.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from copylift.nets.t5_alphabet import SLOT

Role = Literal["material", "predicate", "part", "story", "note"]
NAME, THIS = 0, 1
GIST_WORDS = 2
SLOTS_OF: Mapping[Role, range] = {
    "material": range(2, 3),  # "100% silk"
    "predicate": range(3, 7),  # "is made in Italy"
    "part": range(7, 13),  # "a keyhole neck"
    "story": range(13, 14),  # a sentence of the shop's that names the product
    "note": range(14, 16),  # any other line that can stand alone
}
_ROLE_OF = {slot: role for role, slots in SLOTS_OF.items() for slot in slots}
_FRAMES = {"material": "It is made of {}.", "predicate": "It {}.", "part": "It has {}."}

_PLURAL = {"has": "have", "is": "are"} | {
    f"{verb}s": verb for verb in ("come", "feature", "weigh", "measure")
}
_SINGULAR = {plural: singular for singular, plural in _PLURAL.items()}
_SUBJECT = re.compile(rf"(\b[Ii]t|\b[Tt]hey|<{NAME}>|<{THIS}>)( also)?(?= (\w+|<))(?: \w+)?")
_RUN = re.compile(r"<\d+>(?: <\d+>)*")
_JOINT = re.compile(r"<(\d+)>(?:,? and|,) (?=<(\d+)>)")
_SENTENCE_END = re.compile(
    "(?:(?<=[.!?])|" + "|".join(f"(?<=<{n}>)" for n in (*SLOTS_OF["story"], *SLOTS_OF["note"])) + r")\s+"
)


class Fact(NamedTuple):
    role: Role
    words: str

    def sentence(self) -> str:
        return self.words if ": " in self.words else _FRAMES.get(self.role, "{}").format(self.words)


@dataclass(frozen=True)
class Brief:
    name: str
    """With its article: "the Harbor Canvas Tote"."""
    this: str
    """Another way to name it: "this canvas tote from Harbor"."""
    facts: tuple[Fact, ...] = ()
    plural: bool = False

    def slots(self) -> dict[int, str]:
        slots = {NAME: self.name, THIS: self.this}
        for role, numbers in SLOTS_OF.items():
            said = [fact.words for fact in self.facts if fact.role == role]
            if role == "predicate" and self.plural:
                said = [_with_verb(words, _PLURAL) for words in said]
            slots.update(zip(numbers, said, strict=False))
        return slots

    def shuffled(self, chance: Random) -> "Brief":
        facts = tuple(chance.sample(self.facts, len(self.facts)))
        return Brief(self.name, self.this, facts, self.plural)

    def prompt(self, *, whole: bool = False) -> str:
        """A writer that only quotes needs just the gist of each fact, and short prompts are much quicker."""
        told = {slot: words.replace("<", " ") for slot, words in self.slots().items() if slot != THIS}
        return " ".join(f"<{slot}> {words if whole else _gist(slot, words)}" for slot, words in told.items())

    def render(self, target: str) -> str | None:
        """The text for what T5 wrote. An empty or spent slot is left out, with its sentence if need be."""
        unspent = self.slots()
        sentences = [text for part in _SENTENCE_END.split(target) if (text := self._filled(part, unspent))]
        if not sentences:
            return None
        told, asked = self.slots().keys() - unspent.keys(), set(map(int, SLOT.findall(target)))
        if self.facts and told <= {NAME, THIS} and asked - {NAME, THIS}:
            role = self.facts[0].role
            plain = _FRAMES.get(role, "{}").format(f"<{SLOTS_OF[role][0]}>")
            sentences.insert(1, self._filled(plain, unspent) or "")
        named = [at for at, text in enumerate(sentences) if self.name[1:] in text or self.this[1:] in text]
        pronouns = [at for at, text in enumerate(sentences) if text.startswith(("It ", "They "))]
        if named and pronouns and pronouns[0] < named[0]:
            sentences.insert(pronouns[0], sentences.pop(named[0]))
        elif pronouns[:1] == [0] and THIS in unspent:
            sentences[0] = _capitalised(f"{self.this} {sentences[0].partition(' ')[2]}")
        elif told and told.isdisjoint((NAME, THIS, *SLOTS_OF["story"])) and self.name.startswith("the "):
            sentences.insert(0, f"Meet {self.name}.")
        return " ".join(sentences)

    def target(self, text: str) -> str:
        """What T5 would write for a text: the reverse of `render`."""
        text = " ".join(text.split())
        for slot, words in sorted(self.slots().items(), key=lambda slot: -len(slot[1])):
            first, _, rest = words.partition(" ")
            if slot == NAME and first == "the":
                quoted = f"(?:(?:the|this|these|our) )?{re.escape(rest)}"
            elif _ROLE_OF.get(slot) == "predicate" and first in ("is", "are"):
                quoted = f"(?:{first} |(?<=and )){re.escape(rest)}"
            else:
                quoted = re.escape(words)
            text = re.sub(rf"(?i)(?<!\S){quoted}(?=[.,:;!?]?(?:\s|$))", f"<{slot}>", text, count=1)
        text = _JOINT.sub(lambda pair: f"<{pair[1]}> " if _alike(pair[1], pair[2]) else pair[0], text)
        return _agreeing(text, "It", _SINGULAR) if self.plural else text

    def _filled(self, sentence: str, unspent: dict[int, str]) -> str | None:
        if self.plural:
            sentence = _agreeing(sentence, "They", _PLURAL)
        left, pieces = dict(unspent), _RUN.split(sentence)
        text = pieces[0]
        for run, after in zip(_RUN.findall(sentence), pieces[1:], strict=True):
            for group in _groups(SLOT.findall(run)):
                if not (said := [words for slot in group if (words := _take(slot, left))]):
                    return None
                text += _listed(said) + " "
            text = text[:-1] + after
        for spent in unspent.keys() - left.keys():
            del unspent[spent]
        return _capitalised(re.sub(r"(?<!\.)\.\.$", ".", text))  # "made in the U.K."


def _gist(slot: int, words: str) -> str:
    plain = re.findall(r"(?<!\S)(?!(?:an?|[Tt]he|[Tt]his|is|are|in|of|and) )[^\W\d_]+(?![^\s.,])", words)
    return " ".join(
        plain[:GIST_WORDS] if _ROLE_OF.get(slot) in ("predicate", "story", "note") else plain[-GIST_WORDS:]
    )


def _capitalised(text: str) -> str:
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]  # "iPhone"


def _take(slot: int, unspent: dict[int, str]) -> str | None:
    """Another fact of the same role stands in for one that is missing or already told."""
    stand_ins = SLOTS_OF[_ROLE_OF[slot]] if slot in _ROLE_OF else ()
    return next((unspent.pop(number) for number in (slot, *stand_ins) if number in unspent), None)


def _alike(first: str, second: str) -> bool:
    return _ROLE_OF.get(int(first), "first") == _ROLE_OF.get(int(second), "second")


def _groups(slots: list[str]) -> Iterator[list[int]]:
    """Slots of one role that follow each other are a list."""
    group = [slots[0]]
    for slot in slots[1:]:
        if not _alike(group[-1], slot):
            yield list(map(int, group))
            group = []
        group.append(slot)
    yield list(map(int, group))


def _listed(items: Sequence[str]) -> str:
    if len(items) == 1:
        return items[0]
    if len(items) == 2 and all(item.startswith(("is ", "are ")) for item in items):
        items = [items[0], items[1].partition(" ")[2]]
    comma = "," if any(" and " in item or "," in item for item in items) else ""
    return f"{', '.join(items[:-1])}{comma} and {items[-1]}"


def _with_verb(predicate: str, forms: Mapping[str, str]) -> str:
    verb, _, rest = predicate.partition(" ")
    return f"{forms.get(verb, verb)} {rest}"


def _agreeing(text: str, pronoun: str, forms: Mapping[str, str]) -> str:
    """T5 always writes of one thing; "It has" is made "They have" for jeans."""

    def agree(found: re.Match[str]) -> str:
        subject, also, verb = found[1], found[2] or "", found[3]
        if verb != "<" and verb not in forms:
            return found[0]
        if not subject.startswith("<"):
            subject = pronoun if subject[0].isupper() else pronoun.lower()
        return subject + also + ("" if verb == "<" else f" {forms[verb]}")

    return _SUBJECT.sub(agree, text)
