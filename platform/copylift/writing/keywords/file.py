"""A text for each set of keywords in a file, streamed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from copylift.files.output import check_writable, write_table
from copylift.files.tables import ROW
from copylift.files.values import as_text
from copylift.store.workspace import Workspace
from copylift.writing.keywords.examples import open_keywords
from copylift.writing.keywords.sets import find_fault, parse
from copylift.writing.keywords.writer import KeywordWriter
from copylift.writing.metrics import unused
from copylift.writing.pages import file_pages, with_results

ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class TextsReport:
    model: str
    rows: int
    written: int
    keywords_used: float | None
    first_problem: str | None
    """Of the rows that got no text."""


def write_file(
    workspace: Workspace,
    path: Path,
    out: Path,
    name: str | None = None,
    column_map: Mapping[str, str] | None = None,
) -> TextsReport:
    """`out` gets the file's rows in order, with `text` and `problem`."""
    check_writable(out)
    table, writer = open_keywords(path, ("keywords",), column_map), KeywordWriter(workspace, name)
    tally, firsts = Counter[str](), list[str]()

    def pages() -> Iterator[pl.DataFrame]:
        for rows in file_pages(workspace, table, "Writing", ROWS_AT_ONCE):
            given = [parse(cell) for cell in as_text(rows["keywords"])]
            sets = [() if find_fault(keywords) else keywords for keywords in given]
            texts, problems = [own[0] if own else "" for own in writer.write(sets)], []
            for row, keywords, text in zip(rows[ROW], given, texts, strict=True):
                if fault := find_fault(keywords):
                    firsts.extend([] if firsts else [f"row {row}: {fault}"])
                    problems.append(fault)
                else:
                    missed = unused(keywords, text)
                    tally.update(written=1, keywords=len(keywords), missed=len(missed))
                    problems.append(f"does not use: {', '.join(missed)}" if missed else "")
            yield with_results(rows, text=texts, problem=problems)

    rows = write_table(pages(), out)
    used = 1 - tally["missed"] / tally["keywords"] if tally["keywords"] else None
    return TextsReport(writer.name, rows, tally["written"], used, firsts[0] if firsts else None)
