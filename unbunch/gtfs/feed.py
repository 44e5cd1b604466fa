"""Finds the files of a GTFS feed in a zip or a folder."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath, PurePosixPath

from unbunch.errors import FeedError
from unbunch.gtfs.notes import Notes
from unbunch.gtfs.table import Table
from unbunch.tables import read_table

MAX_UNPACKED_BYTES = 1_000_000_000
"""Of the files in `FILES` together. Shapes and fares are never unpacked."""
FILES = (
    "agency.txt",
    "calendar.txt",
    "calendar_dates.txt",
    "frequencies.txt",
    "routes.txt",
    "stop_times.txt",
    "stops.txt",
    "transfers.txt",
    "trips.txt",
)
_PIECE_BYTES = 2**20


class Feed:
    """A feed's files, and the notes taken while reading them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes = Notes()
        try:
            self._files = _read_folder(path) if path.is_dir() else _read_zip(path)
        except OSError as error:
            raise FeedError(f"cannot read {error.filename or path}: {error.strerror}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise FeedError(f"{path} is not a readable zip or a folder: {error}") from error

    def table(self, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """A file that every feed has. Each is given out once, to free its bytes."""
        if name not in self._files:
            raise FeedError(f"{self.path} has no {name}")
        return Table(name, read_table(self._files.pop(name), name, required, optional), self.notes)

    def optional_table(
        self, name: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Table:
        """As `table`, but with no rows where the file is absent or blank."""
        if not self._files.get(name, b"").strip(b"\xef\xbb\xbf \t\r\n"):
            self._files[name] = ",".join([*required, *optional]).encode()
        return self.table(name, required, optional)


def _read_folder(path: Path) -> dict[str, bytes]:
    found = [*path.glob("*"), *path.glob("*/*")]
    sizes: dict[PurePath, int] = {
        file.relative_to(path): file.stat().st_size for file in found if file.name.lower() in FILES
    }
    return {file.name.lower(): (path / file).read_bytes() for file in _choose(path, sizes)}


def _read_zip(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        members: dict[PurePath, zipfile.ZipInfo] = {
            PurePosixPath(member.filename.replace("\\", "/")): member
            for member in archive.infolist()
        }
        chosen = _choose(path, {file: member.file_size for file, member in members.items()})
        for file in chosen:
            _check_member(path, archive, members[file])
        files = {}
        for file in chosen:
            with archive.open(members[file].filename) as stream:
                files[file.name.lower()] = stream.read(members[file].file_size + 1)
        return files


def _check_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """Unpacks it without keeping it. Cut at a false declared size, it fails its checksum."""
    # zipfile unpacks the other methods' blocks whole, however little is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FeedError(f"{path} uses an unusual compression: unpack it to a folder")
    with archive.open(member.filename) as stream:
        while stream.read(_PIECE_BYTES):
            pass


def _choose(path: Path, sizes: Mapping[PurePath, int]) -> list[PurePath]:
    """The files beside the topmost `stop_times.txt`, provided that they are within the limit."""
    known = [file for file in sizes if file.name.lower() in FILES and "__MACOSX" not in file.parts]
    folders = {file.parent for file in known if file.name.lower() == "stop_times.txt"}
    if not folders:
        raise FeedError(f"{path} has no stop_times.txt, so it is not a GTFS feed")
    depth = min(len(folder.parts) for folder in folders)
    top = sorted(folder for folder in folders if len(folder.parts) == depth)
    if len(top) > 1:
        raise FeedError(f"{path} holds several feeds ({top[0]}, {top[1]}): import one at a time")
    chosen = [file for file in known if file.parent == top[0]]
    if (size := sum(sizes[file] for file in chosen)) > MAX_UNPACKED_BYTES:
        raise FeedError(
            f"{path} unpacks to {size / 1e6:,.0f} MB, "
            f"past the limit of {MAX_UNPACKED_BYTES / 1e6:,.0f} MB"
        )
    return chosen
