"""The one reader of images, from bytes, a file or a link."""

import base64
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl
from PIL import Image

from copylift.files import limits
from copylift.files.fetching import Networks, TooSlowError, fetch_image
from copylift.files.images import ImageError, decode_image
from copylift.files.values import as_text
from copylift.settings import Settings

Source = bytes | str | Path
Result = TypeVar("Result")

IMAGE_SPELLINGS = ("images", "image url", "image link", "image path", "image src", "photo", "picture", "file")
THREADS = 8
MOST_TIMEOUTS = 8
NAME_CHARACTERS = 200


@dataclass(frozen=True)
class ImageReader:
    folder: Path = Path()
    """Where relative paths start."""
    allowed: Networks = ()
    """The private networks that links may lead to."""
    _timeouts: Counter[str] = field(default_factory=Counter, compare=False)
    """In a row, by host."""

    @classmethod
    def of(cls, settings: Settings, folder: Path = Path()) -> "ImageReader":
        return cls(folder, settings.image_networks)

    def read(self, source: Source, longest_side: int | None = None) -> Image.Image:
        """RGB, upright and on white, shrunk to fit `longest_side`."""
        return self.read_as(source, lambda content: decode_image(content, longest_side))

    def read_all(
        self, sources: Iterable[Source | None], longest_side: int | None = None
    ) -> Iterator[Image.Image | ImageError]:
        """In order, with an error in the place of each image that cannot be read."""
        return self.read_all_as(sources, lambda content: decode_image(content, longest_side))

    def read_as(self, source: Source | None, decode: Callable[[bytes], Result]) -> Result:
        try:
            return decode(self._content(source))
        except ImageError as error:
            name = str(source)[:NAME_CHARACTERS] if isinstance(source, str | Path) else None
            raise ImageError(error.reason, name) from None

    def read_all_as(
        self, sources: Iterable[Source | None], decode: Callable[[bytes], Result]
    ) -> Iterator[Result | ImageError]:
        """Several at a time, and only a few ahead of the caller."""

        def attempt(source: Source | None) -> Result | ImageError:
            try:
                return self.read_as(source, decode)
            except ImageError as error:
                return error

        waiting: deque[Future[Result | ImageError]] = deque()
        with ThreadPoolExecutor(THREADS) as threads:
            for source in sources:
                waiting.append(threads.submit(attempt, source))
                if len(waiting) > 2 * THREADS:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _content(self, source: Source | None) -> bytes:
        if source is None:
            raise ImageError("is missing")
        if isinstance(source, bytes):
            return source
        if isinstance(source, Path):
            return _read_file(self.folder / source)
        source = locate(source, self.folder)
        if source.startswith("data:"):
            return _read_data_link(source)
        return self._fetch(source) if "://" in source else _read_file(Path(source))

    def _fetch(self, link: str) -> bytes:
        """A host that hangs would otherwise cost the whole time limit for each of a catalog's links."""
        host = link.partition("://")[2].partition("/")[0]
        if self._timeouts[host] >= MOST_TIMEOUTS:
            raise ImageError(f"was not asked for, after {MOST_TIMEOUTS} timeouts in a row at its host")
        try:
            content = fetch_image(link, self.allowed, limits.IMAGE_SECONDS)
        except TooSlowError:
            self._timeouts[host] += 1
            raise
        self._timeouts[host] = 0
        return content


def as_sources(cells: pl.Series, folder: Path) -> list[Source | None]:
    """A column of bytes, of paths or links, or of `bytes, path` pairs as in Hugging Face's datasets."""
    if isinstance(cells.dtype, pl.Struct) and {"bytes", "path"} <= set(cells.struct.fields):
        pairs = zip(
            *(as_sources(cells.struct.field(name), folder) for name in ("bytes", "path")), strict=True
        )
        return [content or path for content, path in pairs]
    if cells.dtype == pl.Binary:
        return cells.to_list()
    return [locate(cell, folder) if cell and cell.strip() else None for cell in as_text(cells)]


def locate(written: str, folder: Path, base: str | None = None) -> str:
    """A whole link or path. Under a `base`, even a path that starts with a slash is relative."""
    written = written.strip()
    if written.startswith("//"):
        return f"https:{written}"
    if written.startswith("data:") or "://" in written:
        return written
    written = written.replace("\\", "/")
    return f"{base.rstrip('/')}/{written.lstrip('/')}" if base else str(folder.absolute() / written)


def _read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise ImageError("is a folder or a device, not a file")
        with path.open("rb") as file:
            return file.read(limits.IMAGE_BYTES + 1)
    except FileNotFoundError:
        raise ImageError(f"is not in {path.absolute().parent}") from None
    except (OSError, ValueError) as error:
        raise ImageError(f"cannot be opened ({getattr(error, 'strerror', error)})") from None


def _read_data_link(link: str) -> bytes:
    try:
        return base64.b64decode(link.partition(",")[2])
    except ValueError:
        raise ImageError("is a data: link that is not base64") from None
