"""Short titles for the rows of a file, streamed. A title that breaks a rule is written, and flagged."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from copylift.catalog.policy import read_policy
from copylift.checks.title_words import Title
from copylift.checks.titles import find_breaches
from copylift.files.image_sources import ImageReader
from copylift.files.output import check_writable, write_table
from copylift.files.tables import ROW
from copylift.nets.seq_vocabulary import Source
from copylift.store.workspace import Workspace
from copylift.writing.pages import file_pages, with_results
from copylift.writing.shortening import shorten
from copylift.writing.titles.rows import images_of, open_titles, texts_of
from copylift.writing.titles.writer import TitleWriter

MOST_REMEMBERED = 2_000_000


@dataclass(frozen=True)
class TitlesReport:
    model: str
    rows: int
    written: int
    flagged: int
    """Rows with a short title that breaks a rule."""
    empty: int
    broken_images: int
    first_problem: str | None
    """Of the rows that are empty or have a broken image."""


def write_file(
    workspace: Workspace,
    path: Path,
    out: Path,
    name: str | None = None,
    *,
    column_map: Mapping[str, str] | None = None,
    width: int | None = None,
) -> TitlesReport:
    """`out` gets the file's rows in order, with `short_title` and `problem`."""
    check_writable(out)
    table = open_titles(path, ("long_title",), column_map)
    writer, reader = TitleWriter(workspace, name), ImageReader.of(workspace.settings)
    with workspace.engine.connect() as connection:
        policy = read_policy(connection)
    limit = width or policy.title_width
    tally, twins, firsts = Counter[str](), _Twins(), list[str]()

    def pages() -> Iterator[pl.DataFrame]:
        for rows in file_pages(workspace, table, "Writing short titles"):
            sources = list(map(Source, texts_of(rows, "long_title"), texts_of(rows, "tags")))
            broken = writer.see(sources, images_of(rows, path), reader) if writer.reads_images else {}
            bad = broken | {at: "its long_title has no words" for at, s in enumerate(sources) if not s.title}
            if bad and not firsts:
                firsts.append(f"row {rows[ROW][min(bad)]}: {bad[min(bad)]}")
            texts, breaches = [], []
            for source, written in zip(sources, writer.write(sources), strict=True):
                title = Title(source.title)
                texts.append(text := written[0] if written else shorten(title, limit))
                found = (*find_breaches(text, title, limit, source.tags), *policy.find_banned(text))
                breaches.append([finding.reason for finding in found] if text else [])
            for at, row in twins.find(rows[ROW], [source.title for source in sources], texts):
                breaches[at].append(f"is also the short title of row {row}, whose title differs")
            tally.update(rows=rows.height, empty=texts.count(""), broken=len(broken))
            tally.update(flagged=sum(map(bool, breaches)))
            for at, problem in bad.items():
                breaches[at].insert(0, problem)
            if rows.schema.get("image") in (pl.Binary, pl.Struct) and out.suffix.lower() != ".parquet":
                rows = rows.drop("image")  # only Parquet can hold its bytes
            yield with_results(rows, short_title=texts, problem=map("; ".join, breaches))

    write_table(pages(), out)
    rows, empty = tally["rows"], tally["empty"]
    first = firsts[0] if firsts else None
    return TitlesReport(writer.name, rows, rows - empty, tally["flagged"], empty, tally["broken"], first)


class _Twins:
    """The first row to get each short title, in 24 bytes, until `MOST_REMEMBERED` are known."""

    def __init__(self) -> None:
        self._firsts = pl.DataFrame(schema={"short": pl.UInt64, "long": pl.UInt64, "row": pl.Int64})

    def find(self, rows: pl.Series, titles: list[str], texts: list[str]) -> list[tuple[int, int]]:
        """Each position whose short title an earlier row with another title has, and that row."""
        short, long = (pl.Series(own, dtype=pl.String).str.to_lowercase().hash() for own in (texts, titles))
        page = pl.DataFrame({"short": short, "long": long, "row": rows.cast(pl.Int64)})
        known = self._firsts.filter(pl.col("short").is_in(short.implode()))
        new = page.unique("short", keep="first").join(known, on="short", how="anti")
        if self._firsts.height < MOST_REMEMBERED:
            self._firsts = pl.concat([self._firsts, new])
        joined = page.with_row_index().join(pl.concat([known, new]), on="short", suffix="_first")
        return joined.filter(pl.col("long") != pl.col("long_first")).select("index", "row_first").rows()
