"""A workspace's writer of keyword copy: T5 or Cross-GRU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from copylift.errors import InputError, NotReadyError
from copylift.nets.seq_vocabulary import Source
from copylift.nets.t5_quoting import T5Writer
from copylift.store.workspace import Workspace
from copylift.writing.choosing import find_writer
from copylift.writing.keywords.sets import Keywords, find_fault, parse
from copylift.writing.metrics import unused

BEAM = 4

Search = Callable[[Sequence[Source]], list[list[str]]]
"""The texts that a beam search finds for each source, likeliest first."""


@dataclass(frozen=True)
class Written:
    text: str
    unused: list[str]


def load_search(name: str, folder: Path) -> Search:
    if name == "t5":
        return partial(T5Writer(folder).write, beam=BEAM)
    from copylift.nets import seq_decoding
    from copylift.nets.seq_model import SequenceModel

    return partial(SequenceModel.load(folder).write, how=seq_decoding.Search())


def write_texts(search: Search, sets: Sequence[Keywords]) -> list[list[str]]:
    """For each set, its texts: those that use more of its keywords first, and then the likelier."""
    distinct = sorted(set(sets) - {()})
    found = search([Source(keywords=keywords) for keywords in distinct])
    ranked = {
        keywords: [
            text for _, _, text in sorted((len(unused(keywords, t)), at, t) for at, t in enumerate(own))
        ]
        for keywords, own in zip(distinct, found, strict=True)
    }
    return [ranked.get(keywords, []) for keywords in sets]


class KeywordWriter:
    def __init__(self, workspace: Workspace, name: str | None = None) -> None:
        if (model := find_writer(workspace, "keywords", name)) is None:
            raise NotReadyError("There is no writer of keyword copy yet. Run `copylift keywords train`.")
        self.model, self._folder = model, model.path(workspace)
        self.name: str = model.report["model"]

    @cached_property
    def _search(self) -> Search:
        return load_search(self.name, self._folder)

    def write(self, sets: Sequence[Keywords]) -> list[list[str]]:
        return write_texts(self._search, sets)

    def write_one(self, typed: str) -> Written:
        if fault := find_fault(keywords := parse(typed)):
            raise InputError(f"--keywords: {fault}.")
        text = self.write([keywords])[0][0]
        return Written(text, unused(keywords, text))
