"""Making a product's brief from its own data."""

import re
from collections.abc import Iterable, Iterator

from copylift.checks.facts import Facts
from copylift.checks.policy import Policy
from copylift.checks.truth import NO_POLICY, find_untruths
from copylift.checks.words import fact_words, own_statements
from copylift.writing.brief import SLOTS_OF, Brief, Fact
from copylift.writing.described import described_facts, own_name
from copylift.writing.labelled import labelled_facts
from copylift.writing.phrases import COLOUR, head, is_plural

ENGLISH = "en"
MOST_FACTS = 9
MOST_STATEMENTS = 60
MOST_NAME_WORDS = 16
MOST_LINE = 200
ENOUGH_FACTS = 3
"""With fewer, bare lines such as "Shade: Coral." are used too."""

_AFTERTHOUGHT = re.compile(r"\s+[-–—|]\s|\s*[(\[]")
_STOCK_WORDS = re.compile(r"^(?:comes in|is made in|is (?:ideal|suitable|designed) for|measures|weighs) ")
_COLOUR_LABELS = ("color", "colour")
_SIZE = re.compile(r"\b(\d[\d.]* ?(?:[cm]m|inch|ml|L|k?g)|SPF ?\d+)\b")
_AUDIENCE = re.compile(r"^(?:(?:baby|men|women|boy|girl|kid|unisex)(?:'?s|s')?\s+)+", re.IGNORECASE)


def make_brief(facts: Facts, policy: Policy = NO_POLICY, language: str = ENGLISH) -> Brief | None:
    """None for a product in another language. It has no facts if the data has none beyond the title."""
    if facts.language not in (None, language):
        return None
    pairs, kept = facts.pairs, [notice.text for notice in facts.kept]
    statements = own_statements(facts.words)[:MOST_STATEMENTS]
    statements = [line for line in statements if line not in kept]
    if language != ENGLISH:
        return _as_they_stand(facts, statements, policy)
    name = _name(facts.title)
    brand = next((value for label, value in pairs if label.endswith(("brand", "vendor"))), "")
    described_as = own_name(statements[0], name) if statements else None
    plural = is_plural(head(name)) and (" With " not in name or is_plural(name.split()[-1]))
    short = _short_name(name, brand, described_as)
    this = f"the {short}" if short.startswith(f"{name} from") else f"{'these' if plural else 'this'} {short}"
    size = _SIZE.search(facts.title.partition(name)[2])
    names = [f"{words} ({size[1]})" if size else words for words in (f"the {name}", this)]
    names = [words for words in names if _is_true(f"Meet {words}.", facts, policy)]
    names = names or [f"the {facts.title}"]

    described = described_facts(statements, name)
    if any(label in _COLOUR_LABELS and ", " in value for label, value in pairs):
        described = (fact for fact in described if not COLOUR.search(fact.words))  # true of one variant only
    offered = [*described, *_attribute_facts(pairs, facts)]
    phrases = [fact for fact in offered if fact.role not in ("story", "note")]
    told = [notice.text for notice in facts.kept if notice.kind != "size"]  # a size may be said anew
    chosen = _Choice(facts, policy, " ".join([described_as or "", *told]))
    chosen.take([fact for fact in offered if ": " not in fact.words], MOST_FACTS, besides=name)
    chosen.take(offered, ENOUGH_FACTS, besides=name)
    chosen.take(phrases, ENOUGH_FACTS if described_as else 1)
    chosen.take(_audience(pairs), 1)
    return Brief(names[0], names[-1], tuple(chosen.facts), plural)


def _as_they_stand(facts: Facts, statements: list[str], policy: Policy) -> Brief:
    """Without English grammar to go by, a teacher is given whole statements and labelled values."""
    chosen = _Choice(facts, policy, facts.title)
    chosen.take((Fact("story", line) for line in statements if len(line) <= MOST_LINE), MOST_FACTS)
    labelled = (f"{label}: {value}" for label, value in facts.pairs if label not in ("", "tags", "category"))
    chosen.take((Fact("part", line) for line in labelled if len(line) <= MOST_LINE // 4), MOST_FACTS)
    return Brief(facts.title, facts.title, tuple(chosen.facts))


def _is_true(sentence: str, facts: Facts, policy: Policy) -> bool:
    return not find_untruths(sentence, facts, policy) and not any(policy.find_banned(sentence))


def _name(title: str) -> str:
    """The title without a marketplace's afterthoughts: "Analog Watch - For Men (Black)"."""
    title = " ".join(re.sub(r"^The |[<>]", "", title).split()).rstrip(".")
    name = next(
        (title[: cut.start()] for cut in _AFTERTHOUGHT.finditer(title) if title[: cut.start()].count(" ")),
        title,
    )
    if len(name.split()) > MOST_NAME_WORDS:
        name = re.split(r",\s|\s(?:with|for)\s", name)[0]
    return name.replace("|", "-")


def _short_name(name: str, brand: str, described_as: str | None) -> str:
    begins_with_brand = brand and name.lower().startswith(f"{brand.lower()} ")
    short = _AUDIENCE.sub("", name[len(brand) :].lstrip(" -:")) if begins_with_brand else name
    if not re.match(r"[^\W\d]|\d+\S* \w", short) or re.match(r"(?:by|and|for|x)\b", short, re.IGNORECASE):
        return name
    short = described_as or short.removeprefix("The ")
    return (
        f"{short} from {brand}"
        if brand and brand.lower().removeprefix("the ") not in short.lower()
        else short
    )


def _attribute_facts(pairs: list[tuple[str, str]], facts: Facts) -> Iterator[Fact]:
    # A shop's colour filter is coarser than its words, and can contradict them: "red" for a peach dress.
    stated = set(_COLOUR_LABELS) if COLOUR.search(facts.title) else set()
    stated |= {"material"} if "%" in facts.description else set()  # the description's shares are exact
    return labelled_facts(pair for pair in pairs if pair[0] not in stated)


def _audience(pairs: list[tuple[str, str]]) -> Iterator[Fact]:
    for label, value in pairs:
        if label == "gender" and value.lower() in ("men", "women", "boys", "girls"):
            yield Fact("predicate", f"is designed for {value.lower()}")


class _Choice:
    """The facts that have a slot, say something new, and would pass the checks."""

    def __init__(self, source: Facts, policy: Policy, told: str) -> None:
        self.facts: list[Fact] = []
        self._source, self._policy = source, policy
        self._said = set(fact_words(told))

    def take(self, offered: Iterable[Fact], up_to: int, besides: str = "") -> None:
        known = set(fact_words(besides))
        for fact in offered:
            if len(self.facts) >= up_to:
                return
            if fact.role == "story" and not self._has_slot(fact):
                fact = Fact("note", fact.words)
            stated = set(fact_words(_STOCK_WORDS.sub("", fact.words)))
            stated = stated or ({fact.words} if fact.role == "part" else stated)
            news = len(stated - self._said - known)
            is_news = 2 * news >= len(stated) > 0 or news > 2
            if is_news and self._has_slot(fact) and _is_true(fact.sentence(), self._source, self._policy):
                self.facts.append(fact)
                self._said |= stated

    def _has_slot(self, fact: Fact) -> bool:
        """A second colour or neckline would contradict the first."""
        alike = [_topic(other) for other in self.facts if other.role == fact.role]
        return len(alike) < len(SLOTS_OF[fact.role]) and _topic(fact) not in alike


def _topic(fact: Fact) -> str:
    if fact.role == "part" and not is_plural(head(fact.words)):
        return head(fact.words)
    stock = _STOCK_WORDS.match(fact.words)
    return stock[0] if stock else fact.words
