"""Drafting and checking a batch of products. It takes and gives plain data, and needs no database."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

import polars as pl

from copylift.catalog.checking import with_verdicts
from copylift.catalog.products import Product
from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.fitness import check_texts
from copylift.checks.kept import with_kept
from copylift.checks.policy import Policy, find_phrases
from copylift.checks.similarity import CLEARLY_DIFFERENT, Pairs, overlap, word_pairs
from copylift.nets.t5_decoding import Decoder
from copylift.writing.brief import Brief
from copylift.writing.briefing import ENGLISH, make_brief
from copylift.writing.phrases import is_part, joined

REDRAWS, TEXTS_A_REDRAW = 3, 3
ENOUGH_DIFFERENT = 3
UNREADABLE = Finding("broken", "quotes facts that the product does not have")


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


@dataclass(frozen=True, eq=False)
class _Draw:
    text: str
    findings: list[Finding]
    retry: bool
    pairs: Pairs = frozenset()


@dataclass
class _Drafts:
    product_id: str
    facts: Facts
    brief: Brief
    chance: Random
    draws: list[_Draw] = field(default_factory=list)
    different: list[_Draw] = field(default_factory=list)

    @property
    def passed(self) -> list[_Draw]:
        return [draw for draw in self.draws if not draw.findings]

    def suffice(self, count: int) -> bool:
        return len(self.different) >= min(count, ENOUGH_DIFFERENT) and len(self.passed) >= count

    def next_brief(self) -> Brief:
        """Texts with the same facts are alike however they are framed, so a retry gets the least told."""
        brief = self.brief.shuffled(self.chance)
        told = {f: sum(f.words[-20:].lower() in d.text.lower() for d in self.different) for f in brief.facts}
        fewest = 2 if len(told) > ENOUGH_DIFFERENT else 1
        untold = sum(times == 0 for times in told.values())
        return replace(brief, facts=tuple(sorted(told, key=told.__getitem__)[: max(fewest, untold)]))

    def add(self, written: Sequence[str | None], policy: Policy) -> None:
        retry = bool(self.draws)
        texts = [finish(text, self.facts, policy) for text in written if text]
        rivals = [self.facts.description, *(draw.text for draw in self.passed)]
        self.draws += [_Draw("", [UNREADABLE], retry)] * (len(written) - len(texts))
        for text, findings in zip(texts, check_texts(texts, self.facts, policy, rivals), strict=True):
            self.draws.append(_Draw(text, findings, retry, word_pairs(text, self.facts)))
        passed = self.passed
        self.different = max((_apart([first, *passed]) for first in passed), key=len, default=[])

    def best_first(self, count: int) -> list[_Draw]:
        unfit = [
            draw
            for draw in self.draws
            if draw.text and draw.findings and draw.findings[0].kind != "near-copy"
        ]
        by_text: dict[str, _Draw] = {}
        for draw in (*self.different, *self.passed, *unfit):
            by_text.setdefault(draw.text, draw)
        return list(by_text.values())[:count]


def _apart(draws: list[_Draw]) -> list[_Draw]:
    """Those that are clearly different from each one taken before them."""
    taken: list[_Draw] = []
    for draw in draws:
        if all(overlap(draw.pairs, other.pairs) <= CLEARLY_DIFFERENT for other in taken):
            taken.append(draw)
    return taken


def draft_batch(decoder: Decoder, products: Sequence[Product], order: Order) -> pl.DataFrame:
    """A row for every text drawn: `product_id, text, available, problem, problem_kind`, and

    `retry`: it was not of the first draw; `different`: it passed, and is clearly unlike the others so marked;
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
    for count in (order.count, *[min(order.count, TEXTS_A_REDRAW)] * order.redraws):
        lacking = [own for own in drafts if not own.suffice(order.count)]
        briefs = [own.next_brief() for own in lacking]
        written = decoder.sample([brief.prompt(whole=order.taught) for brief in briefs], count)
        for own, brief, targets in zip(lacking, briefs, written, strict=True):
            own.add([brief.render(target) for target in targets], order.policy)
    return _as_frame(drafts, order.count)


def finish(text: str, facts: Facts, policy: Policy) -> str:
    """Add the shop's required phrases, and its statements on size, care and safety."""
    lacking = [phrase.rstrip("*") for phrase in policy.required if not any(find_phrases([phrase], text))]
    kept = with_kept(text, facts).removeprefix(text).split("\n")
    parts = [line for line in kept if re.match(r"an? \d", line) and is_part(line)]  # "a 3 m cable" is no line
    added = [f"with {joined(', '.join(parts))}", *lacking] if parts else lacking
    sentences = (words[0].upper() + words[1:] + "." * (words[-1] not in ".!?") for words in added)
    return with_kept(" ".join([text, *sentences]), facts)


def _as_frame(drafts: list[_Drafts], count: int) -> pl.DataFrame:
    rows, findings = [], []
    for own in drafts:
        offered = own.best_first(count)
        for draw in [*offered, *(draw for draw in own.draws if draw not in offered)]:
            rows.append((own.product_id, draw.text, draw.retry, draw in own.different, draw in offered))
            findings.append(draw.findings)
    flags = dict.fromkeys(("retry", "different", "offered"), pl.Boolean)
    schema = {"product_id": pl.String, "text": pl.String, **flags}
    return with_verdicts(pl.DataFrame(rows, schema, orient="row"), findings)
