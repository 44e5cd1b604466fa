"""Opens a GTFS zip or folder, and turns its files' text into values, naming any bad row."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Self

import polars as pl

from unbunch.delimited import read_table, refuse
from unbunch.errors import FeedError
from unbunch.network.checks import FIRST_DATE, MAX_TIME_S

_TIME = r"^([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9])(?:\.0+)?)?\s*(?i:([ap])\.?m\.?)?$"
_DATE = r"^([0-9]{4})(?:([0-9]{2})([0-9]{2})|[-/.]([0-9]{1,2})[-/.]([0-9]{1,2}))(?:[ T.][0:]+)?$"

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


@dataclass(frozen=True, slots=True)
class Note:
    what: str
    count: int
    file: str
    row: int
    """Of the first case met."""


class Notes:
    """One note for each kind of fault in each file, however often it occurs."""

    def __init__(self) -> None:
        self._notes: dict[tuple[str, str], Note] = {}

    def add(self, what: str, file: str, row: int, count: int = 1) -> None:
        note = self._notes.get((file, what), Note(what, 0, file, row))
        self._notes[file, what] = replace(note, count=note.count + count)

    def __iter__(self) -> Iterator[Note]:
        return iter(self._notes.values())


@dataclass(frozen=True, slots=True)
class Table:
    """Each method returns a new table. Blank values pass all checks but `filled`."""

    name: str
    frame: pl.DataFrame
    notes: Notes

    def refuse(self, bad: pl.Expr, column: str, cause: str) -> Self:
        refuse(self.frame, bad, self.name, column, cause)
        return self

    def keep(self, wanted: pl.Expr) -> Self:
        return replace(self, frame=self.frame.filter(wanted))

    def leave_out(self, unwanted: pl.Expr, what: str) -> Self:
        """Drop rows, with a note."""
        rows = self.frame.filter(unwanted)["row"]
        if rows.is_empty():
            return self
        self.notes.add(what, self.name, rows[0], len(rows))
        return self.keep(~unwanted.fill_null(False))

    def filled(self, *columns: str) -> Self:
        for column in columns:
            self.refuse(pl.col(column).is_null(), column, "is blank")
        return self

    def unique(self, *key: str, ignoring: Sequence[str] = ()) -> Self:
        """Drop repeats, and refuse rows that share a key but differ in a column not ignored."""
        repeated = ~pl.struct(key).is_first_distinct()
        if not self.frame.select(repeated.any()).item():
            return self
        exact = ~pl.struct(pl.exclude("row", *ignoring)).is_first_distinct()
        scope = f" for this {key[0]}" if len(key) > 1 else ""
        return self.leave_out(exact, "repeated rows left out").refuse(
            repeated, key[-1], f"appears twice{scope}, with different values"
        )

    def refers(self, column: str, ids: Iterable[str], file: str) -> Self:
        return self.refuse(~among(column, ids), column, f"is not in {file}")

    def integer(self, column: str, low: int, high: int) -> Self:
        # Data frames write 2 as 2.0. Three zeros might be thousands, so those are refused.
        value = pl.col(column).str.replace(r"[.,]00?$", "").cast(pl.Int64, strict=False)
        expected = f"a whole number from {low} to {high}"
        return self._convert(column, value, value.is_between(low, high), expected)

    def degrees(self, column: str, limit: int) -> Self:
        text = pl.col(column).str.replace_many({",": ".", "\N{MINUS SIGN}": "-"})
        value = text.cast(pl.Float64, strict=False)
        expected = f"a number from -{limit} to {limit}"
        return self._convert(column, value, value.is_between(-limit, limit), expected)

    def seconds(self, column: str) -> Self:
        """A time of the service day. Spreadsheets may have dropped the seconds or added PM."""
        hours, minutes, seconds, half = (pl.col(column).str.extract(_TIME, i) for i in (1, 2, 3, 4))
        hour = hours.cast(pl.Int64)
        hour = (
            pl.when(half.is_null())
            .then(hour)
            .when(hour <= 12)
            .then(hour % 12 + 12 * (half.str.to_lowercase() == "p").cast(pl.Int64))
        )
        value = hour * 3600 + minutes.cast(pl.Int64) * 60 + seconds.cast(pl.Int64).fill_null(0)
        expected = f"a time like 07:05:00, of at most {MAX_TIME_S // 3600} hours"
        return self._convert(column, value, value <= MAX_TIME_S, expected)

    def date(self, column: str) -> Self:
        """Year first only, since 01/02/2024 could be either of two days."""
        text = pl.col(column)
        spelled = text.str.replace(_DATE, "${1}-${2}${4}-${3}${5}")
        value = spelled.str.to_date("%Y-%m-%d", strict=False)
        valid = text.str.contains(_DATE) & (value >= FIRST_DATE)
        return self._convert(column, value, valid, "a date written year first, like 20240131")

    def _convert(self, column: str, value: pl.Expr, valid: pl.Expr, expected: str) -> Self:
        # Columns repeat few values many times, so each spelling is parsed once.
        spellings = self.frame.select(pl.col(column).drop_nulls().unique())
        parsed = spellings.with_columns(value=value, valid=valid.fill_null(False))
        self.refuse(
            among(column, parsed.filter(~pl.col("valid"))[column]), column, f"is not {expected}"
        )
        joined = self.frame.join(parsed.drop("valid"), on=column, how="left", maintain_order="left")
        return replace(self, frame=joined.drop(column).rename({"value": column}))


def among(column: str, ids: Iterable[str]) -> pl.Expr:
    """Whether a text column's value is one of `ids`; null where it is blank."""
    return pl.col(column).is_in(pl.Series(list(ids), dtype=pl.String).implode())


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

    def table(
        self, name: str, required: Sequence[str], optional: Sequence[str] = (), keep: bool = False
    ) -> Table:
        """A file that every feed has. Without `keep`, its bytes are freed and it is gone."""
        if name not in self._files:
            raise FeedError(f"{self.path} has no {name}")
        content = self._files[name] if keep else self._files.pop(name)
        return Table(name, read_table(content, name, required, optional), self.notes)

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
