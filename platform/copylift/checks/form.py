"""Whether a text is well formed, whatever it says."""

import re
from collections.abc import Iterator
from itertools import pairwise
from operator import eq

from copylift.checks.evidence import quoted
from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.kept import without_kept
from copylift.checks.language import NAMES, language_of
from copylift.checks.lexicon import CONTENT, look_up
from copylift.checks.policy import Policy
from copylift.checks.terms import NAME, folded
from copylift.checks.words import statements, words

_DAMAGE = re.compile(
    r"(?i:<unk>|\[unk\]|<extra_id_\d+>|<pad>|</s>|<\|\w+\|>)|"
    r"[\ufffd\u2047\u2581\u0120\x00-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff"
    r"\u200b\u202a-\u202e\u2066-\u2069]|Ã[\x80-\xbf]|â€|##\w|(?<=[a-z])TM\b"
)
_MARKUP = re.compile(
    r"</?[A-Za-z!][^<>]{0,300}>|&#?\w{1,10};|https?://\S*|www\.\S+|\b[\w-]{1,60}(?:\.com|\.net|\.org|"
    r"@\w+\.\w+)\b|[{}`]+|\*\*|__|(?m:^#+ )|\[[^\[\]]{1,80}\]|\\n|\|"
)
_BROKEN = re.compile(
    r"\b(?:an?|the|and|or|its|your|has|includes?|featuring)\s*[.,!?](?!\w)|(?<!\bto )\b(?:of|plus)\s*[.!?]|"
    r"[,:;]\s*[.,!?]|\b(?:an?|the) (?:an?|the|and|with|of|is|has)\b|\b(?:with|and|of) (?:and|of)\b|\b(?:has|"
    r"with) (?:has|is|with)\b|\(\s*\)|\w \.(?!\w)|^[,.;:!?)]"
)
_ASSISTANT = re.compile(
    r"\bas an ai\b|\bi(?:'m| am) (?:sorry|unable)|\bi can(?:not|'t)\b|^(?:sure|certainly)\b|"
    r"product description|^describe:|\bfacts:"
)
_WORD = re.compile(rf"[^\W_]+(?:['.,/][^\W_]+)*|{NAME}+")
_ENDS = (".", "!", "?", "。", "\uff01", "\uff1f", "।")
_LIST_ITEM = re.compile(r"[-*•–]\s*\S|[^:]{1,40}: \S")
REPEATED_WORDS = 4


def find_bad_form(text: str, facts: Facts, policy: Policy) -> Iterator[Finding]:
    """The shop's own title and statements are not held against a text."""
    own = without_kept(text, facts)
    masked = facts.evidence.masked(own)
    if len(words(own)) < policy.fewest_words:
        yield Finding("length", f"is shorter than {policy.fewest_words} words")
    yield from find_stray_characters(own, masked, facts)
    language = language_of(masked)
    if language and facts.language and language != facts.language:
        yield Finding("language", f"is in {NAMES[language]}, and the product in {NAMES[facts.language]}")
    yield from _find_cut_off(own, masked, facts)
    english = language in ("en", None)
    for match in (*(_BROKEN.finditer(masked) if english else ()), *_ASSISTANT.finditer(folded(masked))):
        if folded(match[0]) not in facts.evidence.spelled or match.start() == 0:
            yield Finding("broken", f"has a broken or stray phrase: '{match[0]}'", *match.span())
    yield from _find_repetition(own, masked, facts)


def find_stray_characters(text: str, masked: str, facts: Facts) -> Iterator[Finding]:
    for match in _DAMAGE.finditer(text):
        if match[0] not in facts.title:
            yield Finding("damage", f"has {match[0]!r}, where a character was lost or garbled", *match.span())
    for match in _MARKUP.finditer(masked):
        if not _DAMAGE.match(match[0]):
            yield Finding("markup", f"has markup, a link or a placeholder: '{match[0][:40]}'", *match.span())


def _find_cut_off(text: str, masked: str, facts: Facts) -> Iterator[Finding]:
    ending = text.rstrip("\"'’”) \n")
    last = max(ending.rfind(" "), ending.rfind("\n")) + 1
    if masked.count("(") > masked.count(")"):
        yield Finding("cut-off", "leaves a bracket open", text.rindex("("), len(text))
    elif ending and not (ending.endswith(_ENDS) and not ending.endswith("...")):
        if statements(masked) and quoted(statements(masked)[-1]) in facts.evidence.quotable - {""}:
            return
        line = ending.rpartition("\n")[2]
        is_whole_item = ending[-1] not in ",:;-" and look_up(folded(ending[last:]))[1].role in CONTENT
        if not ("\n" in ending and _LIST_ITEM.match(line) and is_whole_item):
            yield Finding("cut-off", "is cut off, or lacks its full stop", last, len(ending))


def _find_repetition(text: str, masked: str, facts: Facts) -> Iterator[Finding]:
    """A word twice running, a detail given twice, or four words that come again."""
    said = _WORD.findall(folded(masked))
    if len(set(pairwise(said))) == len(said) - 1 and not any(map(eq, said, said[1:])):
        return
    matches = list(_WORD.finditer(folded(masked)))
    seen: set[tuple[str, ...]] = set()
    for at, word in enumerate(said):
        twice = (
            2 * count
            for count in (1, 2, 3)
            if said[at : at + count] == said[at + count : at + 2 * count]
            and not word[0].isdigit()
            and not _starts_anew(masked, matches[at].start(), matches[at + count].start())
        )
        repeated = next(twice, 0)
        for count, phrase in _memorable(said, at):
            repeated = repeated or count * (phrase in seen)
            seen.add(phrase)
        if repeated:
            start, end = matches[at].start(), matches[at + repeated - 1].end()
            if not _shop_repeats(folded(text[start:end]), facts):
                yield Finding("repetition", f"repeats '{text[start:end]}'", start, end)
                return


def _starts_anew(text: str, first: int, second: int) -> bool:
    """ "Try the Harbor Shirt. The Harbor Shirt is..." """
    opens = [not (before := text[:at].rstrip()) or before.endswith(_ENDS) for at in (first, second)]
    return opens == [False, True] and not text[second].islower()


def _memorable(said: list[str], at: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The lengths of what begins here and may not come twice, each with what tells it from others."""
    run = tuple(said[at : at + REPEATED_WORDS])
    if len(run) == REPEATED_WORDS and not any(NAME in word for word in run):
        yield REPEATED_WORDS, run
    roles = [look_up(word)[1].role for word in run[:2]]
    if roles[1:] == ["part"] and roles[0] in CONTENT:
        # "Side welt pockets" are not "back welt pockets".
        yield 2, (said[at - 1] if at and look_up(said[at - 1])[1].role == "shape" else "", *run[:2])


def _shop_repeats(phrase: str, facts: Facts) -> bool:
    """The items of a set may each have long sleeves."""
    times = facts.evidence.spelled.count(phrase)
    said = phrase.split()
    is_doubled = said[: len(said) // 2] == said[len(said) // 2 :]
    return times > 0 if is_doubled else times > 1 and len(facts.evidence.items) > 1
