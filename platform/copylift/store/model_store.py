"""Model files on any fsspec file system: a folder for each, whole once it holds its list of files."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from copylift.errors import UnavailableError
from copylift.settings import Settings

DIGESTS = "sha256.json"


class ModelStore:
    def __init__(self, url: str, settings: Settings) -> None:
        import fsspec

        self._without_secrets = settings.without_secrets
        if "://" not in url:
            url = str(settings.home / Path(url).expanduser())
        with self._explained("open"):
            self._system, root = fsspec.core.url_to_fs(url, use_listings_cache=False)
        self._root = root.rstrip("/")

    @classmethod
    def of(cls, settings: Settings) -> "ModelStore | None":
        return cls(settings.model_store.get_secret_value(), settings) if settings.model_store else None

    def holds(self, name: str) -> bool:
        with self._explained("read"):
            return self._digests(name) is not None

    def names(self) -> set[str]:
        with self._explained("read"), suppress(FileNotFoundError):
            return {PurePosixPath(path).name for path in self._system.ls(self._root, detail=False)}
        return set()

    def upload(self, folder: Path, name: str) -> None:
        digests = {file: _digest(folder / file) for file in files_in(folder)}
        with self._explained("write to"):
            for file in [*digests, DIGESTS]:
                target = f"{self._root}/{name}/{file}"
                if not self._has_buckets:
                    self._system.makedirs(target.rpartition("/")[0], exist_ok=True)
                if file in digests:
                    self._system.put_file(str(folder / file), target)
            self._system.pipe_file(f"{self._root}/{name}/{DIGESTS}", json.dumps(digests).encode())

    def download(self, name: str, folder: Path) -> bool:
        """False if the store lacks the model."""
        with self._explained("fetch a model from"):
            digests = self._digests(name)
            for file, digest in (digests or {}).items():
                if not stays_inside(file):
                    raise ValueError(f"{name}/{DIGESTS} names a file outside its folder")
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                self._system.get_file(f"{self._root}/{name}/{file}", str(folder / file))
                if _digest(folder / file) != digest:
                    raise ValueError(f"{name}/{file} is damaged")
        return digests is not None

    def delete(self, name: str) -> None:
        with self._explained("delete from"), suppress(FileNotFoundError):
            self._system.rm(f"{self._root}/{name}", recursive=True)

    @property
    def _has_buckets(self) -> bool:
        """There, making a folder would create a bucket of a mistyped name."""
        return hasattr(self._system, "split_path")

    def _digests(self, name: str) -> dict[str, str] | None:
        with suppress(FileNotFoundError):
            return dict(json.loads(self._system.cat_file(f"{self._root}/{name}/{DIGESTS}")))
        return None

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each file system has errors of its own
            words = self._without_secrets(str(error)).strip()
            cause = words.partition("\n")[0].rstrip(".") or type(error).__name__
            raise UnavailableError(
                f"Cannot {doing} the model store: {cause}. Check COPYLIFT_MODEL_STORE and its credentials."
            ) from None


def files_in(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


def stays_inside(name: str) -> bool:
    """Whether a path from elsewhere is plainly relative."""
    return "\0" not in name and all(part not in ("", ".", "..") for part in name.split("/"))


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
