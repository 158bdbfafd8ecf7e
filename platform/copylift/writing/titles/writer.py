"""A workspace's writer of short titles: MM-GAN, T5, or rules where there is no model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from copylift.checks.title_words import is_chinese
from copylift.files.image_sources import ImageReader
from copylift.nets.seq_vocabulary import Source
from copylift.nets.t5_quoting import T5Writer
from copylift.store.models import Model
from copylift.store.workspace import Workspace
from copylift.writing.choosing import find_writer
from copylift.writing.titles.rows import ImageCell, read_maps

if TYPE_CHECKING:
    from copylift.nets.backbone import Backbone

RULES = "rules"
MOST_TOKENS = 48
FEWEST_EXAMPLES = 50


def loses_to_rules(model: Model) -> bool:
    """It scored lower, or had too few examples to be believed. Those made by rule do not count."""
    report = model.report
    is_worse = report["rules_score"] is not None and report["score"] < report["rules_score"]
    return is_worse or sum(n for source, n in report["sources"].items() if source != RULES) < FEWEST_EXAMPLES


class TitleWriter:
    def __init__(self, workspace: Workspace, name: str | None = None) -> None:
        model = None if name == RULES else find_writer(workspace, "titles", name)
        self.model = None if model and not name and loses_to_rules(model) else model
        self.name: str = self.model.report["model"] if self.model else RULES
        self.reads_images = bool(self.model and "backbone" in self.model.report)
        self._workspace = workspace

    def see(self, sources: list[Source], cells: Sequence[ImageCell], reader: ImageReader) -> dict[int, str]:
        """Give the sources their images' features, and say what is wrong with those that cannot be read."""
        problems: dict[int, str] = {}
        if self.reads_images and any(cells):
            for rows, maps in read_maps(self._backbone, reader, cells, problems):
                for at, features in zip(rows, self._backbone.features(maps), strict=True):
                    sources[at] = replace(sources[at], image=features)
        return problems

    def write(self, sources: Sequence[Source], count: int = 1) -> list[list[str]]:
        """Up to `count` titles for each, best first. None for an empty title, or one left to the rules."""
        if not self.model:
            return [[] for _ in sources]
        # Characters of a script that it never saw are all alike to a model.
        knows_chinese = self.model.report["chinese"]
        if not self.model.report["tags"]:
            sources = [replace(source, tags="") if source.tags else source for source in sources]
        is_taken = [bool(s.title) and (knows_chinese or not is_chinese(s.title)) for s in sources]
        written = iter(self._write([s for s, taken in zip(sources, is_taken, strict=True) if taken], count))
        return [[text for text in next(written) if text] if taken else [] for taken in is_taken]

    @cached_property
    def _backbone(self) -> "Backbone":
        from copylift.nets.backbone import Backbone

        assert self.model
        return Backbone(self.model.report["backbone"], self.model.path(self._workspace))

    @cached_property
    def _write(self) -> Callable[[Sequence[Source], int], list[list[str]]]:
        assert self.model
        if self.name == "t5":
            return T5Writer(self.model.path(self._workspace)).write
        from copylift.nets.seq_decoding import Search
        from copylift.nets.seq_model import SequenceModel

        network = SequenceModel.load(self.model.path(self._workspace))
        return lambda sources, count: network.write(sources, Search(count, 1, MOST_TOKENS))
