"""Finds the files of some records: one file, a folder or a zip, each perhaps gzipped."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from unbunch.errors import FeedError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
FEED_SUFFIXES = (".pb", ".pbf")
_UNREADABLE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class File:
    name: str
    open_packed: Callable[[], IO[bytes]]
    path: Path | None = None
    """None inside a zip."""
    member: zipfile.ZipInfo | None = None

    def stamp(self) -> str:
        """It changes whenever the content does."""
        if self.member:
            return ascii((self.member.filename, self.member.file_size, self.member.CRC))
        with suppress(OSError):  # Reading it will say what is wrong.
            if self.path and (stat := self.path.stat()):
                return ascii((str(self.path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return ""

    def has_suffix(self, suffixes: tuple[str, ...]) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(suffixes)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """With any gzip undone. A fault in reading becomes a FeedError."""
        try:
            with self.open_packed() as file:
                packed = starts_with(file, b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        except _UNREADABLE as error:
            cause = getattr(error, "strerror", None) or error
            raise FeedError(f"cannot read {self.name}: {cause}") from None


def plain_file(path: Path) -> File:
    return File(path.name, lambda: path.open("rb"), path)


@dataclass(frozen=True)
class Package:
    records: list[File]
    """Tables of stop visits or of positions, or else GTFS-Realtime messages."""
    trips: list[File]
    """TIDES `trips_performed`."""


@contextmanager
def open_package(path: Path) -> Iterator[Package]:
    """A file, a folder or a zip. A TIDES package's `datapackage.json` stands for its folder."""
    with ExitStack() as stack:
        if path.name == "datapackage.json" and path.exists():
            path = path.parent
        if path.is_dir():
            files = [plain_file(each) for each in sorted(path.rglob("*")) if each.is_file()]
        elif zipfile.is_zipfile(path):
            files = _members(path, stack)
        else:
            beside = map(plain_file, sorted(path.parent.glob("trips_performed*")))
            yield Package([plain_file(path)], [f for f in beside if f.has_suffix(TABLE_SUFFIXES)])
            return
        yield _package(path.name, [file for file in files if not file.name.startswith(".")])


def _members(path: Path, stack: ExitStack) -> list[File]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except _UNREADABLE as error:
        raise FeedError(f"cannot read {path.name}: {error}") from None
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise FeedError(f"{path.name} has a password: unpack it first")
    names = sorted(member.filename for member in archive.infolist() if not member.is_dir())
    return [
        File(Path(name).name, partial(archive.open, name), member=archive.getinfo(name))
        for name in names
    ]


def _package(name: str, files: list[File]) -> Package:
    tables = [file for file in files if file.has_suffix(TABLE_SUFFIXES)]

    def named(start: str) -> list[File]:
        return [file for file in tables if file.name.lower().startswith(start)]

    trips = named("trips_performed")
    others = [file for file in tables if file not in trips]
    records = (
        named("stop_visits")
        or named("vehicle_locations")
        or [file for file in files if file.has_suffix(FEED_SUFFIXES)]
        or [file for file in others if not file.has_suffix((".txt",))]  # Such as a readme.
        or others
    )
    if not records:
        raise FeedError(f"{name} holds no .csv, .parquet or .pb file")
    return Package(records, trips)


def starts_with(file: IO[bytes], start: bytes) -> bool:
    found = file.read(len(start))
    file.seek(0)
    return found == start
