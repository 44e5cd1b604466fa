"""Finds a feed's files in a zip or folder, and reads each as a table of text."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path, PurePath, PurePosixPath

import polars as pl

from unbunch.delimited import MISSING, Damage, read_table
from unbunch.errors import FeedError
from unbunch.gtfs.notes import FeedNotes
from unbunch.gtfs.table import Table, among

MAX_UNPACKED_BYTES = 1_000_000_000
"""Of the files in `FILES` together. Shapes and fares are never unpacked."""
DUTIES = "run_events.txt"
FILES = (
    "agency.txt",
    "calendar.txt",
    "calendar_dates.txt",
    "feed_info.txt",
    "frequencies.txt",
    "routes.txt",
    DUTIES,
    "stop_times.txt",
    "stops.txt",
    "transfers.txt",
    "trips.txt",
)
ENDINGS = (".txt", ".csv", ".txt.txt", ".txt.csv", ".csv.txt")
"""In order of preference. Spreadsheets and Windows add the others."""
MAY_BE_BLANK = (
    *("arrival_time", "departure_time", "pickup_type", "drop_off_type", "timepoint"),
    *("start_pickup_drop_off_window", "end_pickup_drop_off_window"),
    *("location_id", "location_group_id", "direction_id", "block_id", "parent_station"),
    *("exact_times", "feed_end_date", "transfer_type", "min_transfer_time"),
    *("from_route_id", "to_route_id", "from_trip_id", "to_trip_id"),
    *("piece_id", "start_mid_trip", "end_mid_trip", "feed_start_date"),
)
"""Columns in which `NA` and its like, as R and databases write them, are read as blank."""
_MISSING = {*MISSING, *map(str.lower, MISSING), "NaN"}
_SPELLINGS = {name.replace(".txt", ending): name for ending in ENDINGS for name in FILES}
_PIECE_BYTES = 2**20

Chooser = Callable[[Sequence[PurePath]], Mapping[str, PurePath]]


class Feed:
    """A feed's files, and the notes taken while reading them."""

    def __init__(self, path: Path, notes: FeedNotes, duties: Path | None = None) -> None:
        """`duties` is `run_events.txt`, or a folder or zip with it, in place of the feed's own."""
        self.path, self.notes, self.duties = path, notes, duties
        self._found: dict[str, PurePath] = {}
        """By its name in `FILES`, where each file is."""
        self._near_misses: dict[str, PurePath] = {}
        self._files = _read_files(path, self._choose)
        if duties:
            self._files |= _read_files(duties, self._choose_duties, alone=True)

    def has(self, name: str) -> bool:
        return name in self._found

    def table(
        self, name: str, key: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Table:
        """A file that every feed has. Its bytes are freed, so it can be asked for once."""
        if name not in self._files:
            raise FeedError(f"{self.path} has no {name}{self._hint(name)}")
        shown, damage = self._found.get(name, PurePath(name)).name, Damage()
        frame = read_table(self._files.pop(name), shown, required, optional, damage)
        if rows := damage.stray_quotes:
            self.notes.add("stray quotes read as part of a value", shown, rows[0], len(rows))
        frame = frame.with_columns(
            pl.when(~among(column, _MISSING)).then(column).alias(column)
            for column in frame.columns
            if column in MAY_BE_BLANK
        )
        return Table(shown, frame, key, self.notes, damage)

    def optional_table(
        self, name: str, key: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Table:
        """As `table`, but with no rows where the file is absent or blank."""
        if not self._files.get(name, b"").strip(b"\xef\xbb\xbf \t\r\n"):
            if self.has(name):
                self.notes.add(f"{self._found[name].name} is empty, without even a header", name)
            elif hint := self._hint(name):
                self.notes.add(f"there is no {name}{hint}", name)
            self._files[name] = ",".join([*required, *optional]).encode()
        return self.table(name, key, required, optional)

    def _hint(self, name: str) -> str:
        near = self._near_misses.get(name)
        return f", and {near} is not read: save it as {name}, with the other files" if near else ""

    def _choose(self, files: Sequence[PurePath]) -> Mapping[str, PurePath]:
        """The files beside the topmost `stop_times.txt`."""
        folder = _feed_folder(self.path, files)
        beside = [file for file in files if file.parent == folder]
        self._found = _by_standard_name(beside)
        for file in beside:
            if (name := _SPELLINGS.get(file.name.lower())) and self._found[name] != file:
                read = self._found[name].name
                self.notes.add(f"{file.name} is not read, since there is {read}", name)
        others = {_stem(file): file for file in files if file not in self._found.values()}
        for name in set(FILES) - self._found.keys():
            for stem in get_close_matches(_stem(PurePath(name)), others, 1, cutoff=0.85):
                self._near_misses[name] = others[stem]
        return self._found

    def _choose_duties(self, files: Sequence[PurePath]) -> Mapping[str, PurePath]:
        named = [file for file in files if _SPELLINGS.get(file.name.lower()) == DUTIES]
        if len(found := named or [file for file in files if file == self.duties]) != 1:
            raise FeedError(f"{self.duties} has {len(found) or 'no'} {DUTIES}, and needs one")
        self._found[DUTIES] = found[0]
        return {DUTIES: found[0]}


def all_files(path: Path) -> dict[str, bytes]:
    """All that lie beside a feed's `stop_times.txt`. Those of `FILES` get their standard names."""

    def choose(files: Sequence[PurePath]) -> Mapping[str, PurePath]:
        folder = _feed_folder(path, files)
        beside = [file for file in files if file.parent == folder]
        others = (file for file in beside if file.suffix.lower() in (".txt", ".geojson"))
        known = {file.name: file for file in others if file.name.lower() not in _SPELLINGS}
        return known | _by_standard_name(beside)

    return _read_files(path, choose)


def _by_standard_name(files: Iterable[PurePath]) -> dict[str, PurePath]:
    spelt = {file.name.lower(): file for file in files}
    return {name: spelt[each] for each, name in reversed(_SPELLINGS.items()) if each in spelt}


def _read_files(path: Path, choose: Chooser, alone: bool = False) -> dict[str, bytes]:
    """Those that `choose` names, of a folder's or a zip's files. `alone` admits a single file."""

    def chosen(sizes: Mapping[PurePath, int]) -> Mapping[str, PurePath]:
        found = choose(sorted(file for file in sizes if "__MACOSX" not in file.parts))
        if (size := sum(sizes[file] for file in found.values())) > MAX_UNPACKED_BYTES:
            raise FeedError(
                f"{path} unpacks to {size / 1e6:,.0f} MB, "
                f"past the limit of {MAX_UNPACKED_BYTES / 1e6:,.0f} MB"
            )
        return found

    try:
        if path.is_dir():
            files = [file for file in (*path.glob("*"), *path.glob("*/*")) if file.is_file()]
            found = chosen({file.relative_to(path): file.stat().st_size for file in files})
            return {name: (path / file).read_bytes() for name, file in found.items()}
        if alone and not zipfile.is_zipfile(path):
            return {name: path.read_bytes() for name in chosen({path: path.stat().st_size})}
        with zipfile.ZipFile(path) as archive:
            members: dict[PurePath, zipfile.ZipInfo] = {
                PurePosixPath(member.filename.replace("\\", "/")): member
                for member in archive.infolist()
                if not member.is_dir()
            }
            found = chosen({file: member.file_size for file, member in members.items()})
            for file in found.values():
                _check_member(path, archive, members[file])
            return {name: _unpacked(archive, members[file]) for name, file in found.items()}
    except OSError as error:
        raise FeedError(f"cannot read {error.filename or path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise FeedError(f"{path} is not a readable zip or a folder: {error}") from error


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member.filename) as stream:
        return stream.read(member.file_size + 1)


def _stem(file: PurePath) -> str:
    """`Calendar (1).xlsx` and `calendar - Copy.txt` have the stem `calendar`."""
    return file.name.lower().partition(".")[0].partition("(")[0].partition(" - ")[0].strip()


def _check_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """Unpacks it without keeping it. Cut at a false declared size, it fails its checksum."""
    # zipfile unpacks the other methods' blocks whole, however little is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FeedError(f"{path} uses an unusual compression: unpack it to a folder")
    with archive.open(member.filename) as stream:
        while stream.read(_PIECE_BYTES):
            pass


def _feed_folder(path: Path, files: Iterable[PurePath]) -> PurePath:
    folders = {
        file.parent for file in files if _SPELLINGS.get(file.name.lower()) == "stop_times.txt"
    }
    if not folders:
        raise FeedError(f"{path} has no stop_times.txt, so it is not a GTFS feed")
    depth = min(len(folder.parts) for folder in folders)
    top = sorted(folder for folder in folders if len(folder.parts) == depth)
    if len(top) > 1:
        raise FeedError(f"{path} holds several feeds ({top[0]}, {top[1]}): import one at a time")
    return top[0]
