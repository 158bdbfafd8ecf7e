"""A backup's form: a zip of tables in COPY's text format, model files, and a manifest that lists them all."""

import lzma
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec

from copylift.errors import InputError
from copylift.store.migration import revisions
from copylift.store.model_store import stays_inside

FORMAT = 1
MANIFEST = "manifest.json"
MOST_MANIFEST_BYTES = 1 << 26
CHUNK_BYTES = 1 << 20

_DAMAGE = (
    *(BadZipFile, zlib.error, lzma.LZMAError, struct.error, msgspec.MsgspecError),
    *(EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError),
)


class Table(msgspec.Struct):
    columns: list[str]
    rows: int


class _Version(msgspec.Struct):
    format: int
    revision: str


class Manifest(_Version):
    created_at: datetime
    tables: dict[str, Table]
    sequences: dict[str, int]
    models: dict[str, list[str]]
    """The files of each model's folder."""
    missing_models: list[int]

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


def table_member(table: str) -> str:
    return f"tables/{table}.tsv"


def model_member(folder: str, file: str) -> str:
    return f"models/{folder}/{file}"


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Every member has been read, and has matched its checksum."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Name a backup's file.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file:
        try:
            archive = ZipFile(file)
            manifest = _read_manifest(archive, path)
            members = [model_member(name, own) for name, files in manifest.models.items() for own in files]
            for member in [*map(table_member, manifest.tables), *members]:
                with archive.open(member) as content:
                    while content.read(CHUNK_BYTES):
                        pass
        except _DAMAGE:
            raise InputError(
                f"{path} is truncated or damaged, or is not a copylift backup. Nothing was changed. "
                "Copy it again, or restore another."
            ) from None
        yield archive, manifest


def lacks_no_model(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return not _read_manifest(archive, path).missing_models
    except (InputError, *_DAMAGE):
        return False


def _read_manifest(archive: ZipFile, path: Path) -> Manifest:
    with archive.open(MANIFEST) as member:
        text = member.read(MOST_MANIFEST_BYTES)
    version = msgspec.json.decode(text, type=_Version)
    if version.format != FORMAT or version.revision not in revisions():
        raise InputError(f"A newer copylift wrote {path}. Upgrade copylift, then restore it.")
    manifest = msgspec.json.decode(text, type=Manifest)
    for folder, files in manifest.models.items():
        if "/" in folder or not all(map(stays_inside, [folder, *files])):
            raise InputError(f"{path} names a file outside its model's folder. Nothing was changed.")
    return manifest
