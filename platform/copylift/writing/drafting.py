"""Drafting and checking a batch of products. It takes and gives plain data, and needs no database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal

import polars as pl

from copylift.catalog.checking import with_verdicts
from copylift.catalog.products import Product
from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.fitness import check_texts
from copylift.checks.kept import with_kept
from copylift.checks.policy import Policy, find_phrases
from copylift.checks.similarity import CLEARLY_DIFFERENT, similarity
from copylift.nets.t5_decoding import Decoder
from copylift.writing.brief import Brief
from copylift.writing.briefing import ENGLISH, make_brief
from copylift.writing.phrases import is_part, joined

REDRAWS = 2
ENOUGH_DIFFERENT = 3
UNREADABLE = Finding("broken", "quotes facts that the product does not have")

Worth = Literal["different", "alike", "unfit", "spare"]
_BEST_FIRST: tuple[Worth, ...] = ("different", "alike", "unfit")


@dataclass(frozen=True)
class Order:
    """What to write."""

    count: int
    seed: int = 0
    policy: Policy = field(default_factory=Policy)
    language: str = ENGLISH
    taught: bool = False
    """Only a writer that had a teacher can write from a title alone."""
    redraws: int = REDRAWS


@dataclass(frozen=True)
class _Draw:
    text: str
    findings: list[Finding]
    worth: Worth
    retry: bool


@dataclass
class _Drafts:
    product_id: str
    facts: Facts
    brief: Brief
    chance: Random
    draws: list[_Draw] = field(default_factory=list)

    def texts(self, *worths: Worth) -> list[str]:
        return [draw.text for draw in self.draws if draw.worth in worths]

    def suffice(self, count: int) -> bool:
        enough = len(self.texts("different")) >= min(count, ENOUGH_DIFFERENT)
        return enough and len(self.texts("different", "alike")) >= count

    def add(self, written: Sequence[str | None], policy: Policy) -> None:
        retry = bool(self.draws)
        texts = [finish(text, self.facts, policy) for text in written if text]
        rivals = [self.facts.description, *self.texts("different", "alike")]
        self.draws += [_Draw("", [UNREADABLE], "spare", retry)] * (len(written) - len(texts))
        for text, findings in zip(texts, check_texts(texts, self.facts, policy, rivals), strict=True):
            self.draws.append(_Draw(text, findings, self._worth(text, findings), retry))

    def offered(self, count: int) -> set[int]:
        ranked = [at for worth in _BEST_FIRST for at, draw in enumerate(self.draws) if draw.worth == worth]
        return set(ranked[:count])

    def _worth(self, text: str, findings: list[Finding]) -> Worth:
        if findings:
            is_repeat = text in self.texts(*_BEST_FIRST) or any(f.kind == "near-copy" for f in findings)
            return "spare" if is_repeat else "unfit"
        likenesses = (similarity(text, other, self.facts) for other in self.texts("different"))
        return "different" if all(likeness <= CLEARLY_DIFFERENT for likeness in likenesses) else "alike"


def draft_batch(decoder: Decoder, products: Sequence[Product], order: Order) -> pl.DataFrame:
    """A row for every text drawn: `product_id, text, available, problem, problem_kind`, and

    `retry`: it was not of the first draw; `different`: it passed, and is clearly unlike those before it;
    `offered`: it is among its product's best `count`. A product with nothing to write from has no row.
    """
    drafts = []
    for product in products:
        facts = product.facts()
        brief = make_brief(facts, order.policy, order.language)
        if brief and (brief.facts or order.taught):
            drafts.append(
                _Drafts(product.product_id, facts, brief, Random(f"{order.seed} {product.product_id}"))
            )
    for _ in range(1 + order.redraws):
        lacking = [own for own in drafts if not own.suffice(order.count)]
        briefs = [own.brief.shuffled(own.chance) for own in lacking]
        written = decoder.sample([brief.prompt() for brief in briefs], order.count)
        for own, brief, targets in zip(lacking, briefs, written, strict=True):
            own.add([brief.render(target) for target in targets], order.policy)
    return _as_frame(drafts, order.count)


def finish(text: str, facts: Facts, policy: Policy) -> str:
    """Add the shop's required phrases, and its statements on size, care and safety."""
    lacking = [phrase.rstrip("*") for phrase in policy.required if not any(find_phrases([phrase], text))]
    kept = with_kept(text, facts).removeprefix(text).split("\n")
    parts = [line for line in kept if line[:1].islower() and is_part(line)]  # "a 3 m cable" is no line
    added = [f"with {joined(', '.join(parts))}", *lacking] if parts else lacking
    sentences = (words[0].upper() + words[1:] + "." * (words[-1] not in ".!?") for words in added)
    return with_kept(" ".join([text, *sentences]), facts)


def _as_frame(drafts: list[_Drafts], count: int) -> pl.DataFrame:
    rows, findings = [], []
    for own in drafts:
        offered = own.offered(count)
        for at, draw in enumerate(own.draws):
            rows.append((own.product_id, draw.text, draw.retry, draw.worth == "different", at in offered))
            findings.append(draw.findings)
    flags = dict.fromkeys(("retry", "different", "offered"), pl.Boolean)
    schema = {"product_id": pl.String, "text": pl.String, **flags}
    return with_verdicts(pl.DataFrame(rows, schema, orient="row"), findings)
