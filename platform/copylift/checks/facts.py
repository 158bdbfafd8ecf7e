"""A product's own data, which alone can support a text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from copylift.checks.attributes import attribute_pairs
from copylift.checks.evidence import MOST_CHARACTERS, Evidence
from copylift.checks.language import language_of
from copylift.checks.notices import Notice, find_notices


@dataclass(frozen=True)
class Facts:
    """It reads the data once, on first use, so keep one for all of a product's texts."""

    title: str
    description: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    pictured: Sequence[str] = ()
    """Lines from its images that a person confirmed. They support a text, which need not keep them."""

    @cached_property
    def words(self) -> str:
        return "\n".join([self.description, *self.pictured])

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return attribute_pairs(self.attributes)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.title, self.words, self.pairs)

    @cached_property
    def kept(self) -> list[Notice]:
        return find_notices(self.title, self.description[:MOST_CHARACTERS], self.pairs)

    def without_kept(self, text: str) -> str:
        """Up to the closing lines that only repeat the shop's statements."""
        while "\n" in text and any(text.endswith(f"\n{notice.text}") for notice in self.kept):
            text = text.rpartition("\n")[0]
        return text

    @cached_property
    def language(self) -> str | None:
        return language_of(self.description) or language_of(self.title)
