"""Training texts, with the prompts and targets that T5 sees for them. Unfit ones are removed."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

import polars as pl

from copylift.catalog.products import Product
from copylift.checks.facts import Facts
from copylift.checks.fitness import check_texts
from copylift.checks.kept import without_kept
from copylift.checks.policy import Policy
from copylift.nets.t5_alphabet import SLOT, Alphabet
from copylift.nets.t5_examples import Example
from copylift.store.models import LESSONS
from copylift.writing.brief import Brief
from copylift.writing.briefing import make_brief
from copylift.writing.composing import compose_target

HELD_OUT_ONE_IN = 10

Source = Literal["composed", "teacher", "selected", "edited", "rejected", "earlier"]


class Lesson(NamedTuple):
    product_id: str
    source: Source
    text: str
    prompt: str
    target: str
    weight: float = 1.0
    loser: str | None = None

    def example(self) -> Example:
        return Example(self.prompt, self.target, self.weight, self.loser)


def is_held_out(product_id: str) -> bool:
    """The same products for every writer, so that none is scored on what a parent learnt."""
    return zlib.crc32(product_id.encode()) % HELD_OUT_ONE_IN == 0


def save_lessons(lessons: Sequence[Lesson], folder: Path) -> None:
    schema = dict.fromkeys(Lesson._fields, pl.String) | {"weight": pl.Float64}
    pl.DataFrame(lessons, schema, orient="row").write_parquet(folder / LESSONS)


def read_lessons(folder: Path) -> list[Lesson]:
    return [Lesson(*row) for row in pl.read_parquet(folder / LESSONS).iter_rows()]


@dataclass
class Syllabus:
    """Lessons about some products."""

    alphabet: Alphabet
    policy: Policy
    chance: Random
    taught: bool
    """Whether the writer has or had a teacher, and so reads whole facts."""
    briefs: dict[str, Brief] = field(default_factory=dict)
    removed: Counter[str] = field(default_factory=Counter)
    """How many texts were unfit, by the kind of fault."""
    _facts: dict[str, Facts] = field(default_factory=dict)

    def cover(self, products: Iterable[Product], language: str) -> None:
        for product in products:
            facts = product.facts()
            if brief := make_brief(facts, self.policy, language):
                self.briefs[product.product_id], self._facts[product.product_id] = brief, facts

    def composed(self, product_id: str) -> Lesson | None:
        brief, facts = self.briefs[product_id].shuffled(self.chance), self._facts[product_id]
        target = compose_target(brief, self.chance)
        text = brief.render(target) or ""
        return (
            Lesson(product_id, "composed", text, brief.prompt(whole=self.taught), target)
            if self._passes(text, facts)
            else None
        )

    def rejected(self, product_id: str, text: str) -> Lesson | None:
        """A lesson with a loser and no target."""
        if product_id not in self.briefs:
            return None
        brief = self.briefs[product_id].shuffled(self.chance)
        loser = self._loser(brief, text, self._facts[product_id])
        prompt = brief.prompt(whole=self.taught)
        return Lesson(product_id, "rejected", text, prompt, "", loser=loser) if loser else None

    def written(
        self, product_id: str, source: Source, text: str, weight: float = 1.0, loser: str | None = None
    ) -> Lesson | None:
        """A text that says more than its prompt would teach T5 to invent, however true it is."""
        if product_id not in self.briefs:
            return None
        brief, facts = self.briefs[product_id].shuffled(self.chance), self._facts[product_id]
        text = without_kept(text, facts)
        told = Facts(facts.title, "\n".join([f"{brief.this}.", *(fact.sentence() for fact in brief.facts)]))
        if not self._passes(text, facts) or not self._passes(text, told):
            return None
        if SLOT.search(text) or not self.alphabet.can_spell(target := brief.target(text)):
            self.removed["damage"] += 1
            return None
        return Lesson(
            product_id,
            source,
            text,
            brief.prompt(whole=self.taught),
            target,
            weight,
            self._loser(brief, loser, facts),
        )

    def _passes(self, text: str, facts: Facts) -> bool:
        (findings,) = check_texts([text], facts, self.policy, keep=False)
        self.removed.update(finding.kind for finding in findings[:1])
        return not findings

    def _loser(self, brief: Brief, text: str | None, facts: Facts) -> str | None:
        target = brief.target(without_kept(text or "", facts))
        return target if target and self.alphabet.can_spell(target) else None
