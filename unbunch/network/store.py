"""Reads and writes `network.json`."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from pydantic import TypeAdapter, ValidationError

from unbunch.errors import NetworkError
from unbunch.files import write_atomically
from unbunch.network.built_in import BUILT_IN
from unbunch.network.checks import check_network
from unbunch.network.model import Network, Pattern, Stop, Timing, Trip
from unbunch.versioned import check_version

FORMAT_VERSION = 2
"""A network that needs nothing of version 2 is written as version 1, which every release reads."""
MAX_FILE_BYTES = 500_000_000

_LINE = json.JSONEncoder(ensure_ascii=False)
_OTHER_KIND = "is not a network file: make one from a GTFS feed with `unbunch network import`"
_NETWORK = TypeAdapter(Network)
_LONG_LISTS: dict[str, tuple[TypeAdapter[Any], int]] = {
    "stops": (TypeAdapter(list[Stop]), 1000),
    "patterns": (TypeAdapter(list[Pattern]), 50),
    "timings": (TypeAdapter(list[Timing]), 100),
    "trips": (TypeAdapter(list[Trip]), 1000),
}
"""With how many items are read or written at a time. One call for all would take much memory, and
would keep a reloading service's other threads waiting."""
_NETWORK_SINCE_2: dict[str, object] = {
    "feed_start": None,
    "timed_transfers": [],
    "stop_sequences_known": True,
}
"""With their defaults, which are not written."""
_ITEMS_SINCE_2: dict[str, dict[str, object]] = {
    "routes": {"direction_names": []},
    "calendars": {"gaps": []},
    "trips": {"duty": None, "left_out_s": None, "left_out_until_s": None},
}


def load_network(name_or_path: str | Path) -> Network:
    """A built-in scenario by its name, or else the network in a file."""
    if isinstance(name_or_path, str) and name_or_path in BUILT_IN:
        return BUILT_IN[name_or_path]()
    if not Path(name_or_path).exists():
        raise NetworkError(
            f"{name_or_path} is neither a file nor a built-in scenario ({', '.join(BUILT_IN)})"
        )
    return read_network(name_or_path)


def save_network(network: Network, path: str | Path) -> None:
    """Check the network and write it, one stop, pattern or trip to a line."""
    check_network(network)
    content = network_json(network)
    _check_size(path, len(content))
    write_atomically(Path(path), content)


def network_json(network: Network) -> bytes:
    emptied: dict[str, Any] = dict.fromkeys(_LONG_LISTS, ())
    fields = _NETWORK.dump_python(replace(network, **emptied), mode="json")
    newer = not network.located or len({trip.id for trip in network.trips}) < len(network.trips)
    newer |= _drop_unset(fields, _NETWORK_SINCE_2)
    parts: list[bytes] = []
    for name, value in fields.items():
        lines = []
        for item in _items(network, name, value):
            newer |= _drop_unset(item, _ITEMS_SINCE_2.get(name, {}))
            lines.append(f"  {_LINE.encode(item)}".encode())
        parts.append(f',\n"{name}": '.encode())
        if lines:
            parts += b"[\n", b",\n".join(lines), b"\n]"
        else:
            parts.append(json.dumps(value, ensure_ascii=False, indent=2).encode())
    version = FORMAT_VERSION if newer else 1
    return b"".join([b'{\n"format_version": %d' % version, *parts, b"\n}\n"])


def _items(network: Network, name: str, dumped: object) -> Iterator[dict[str, object]]:
    """Those of a field that is a list, as JSON values."""
    if name in _LONG_LISTS:
        (adapter, size), items = _LONG_LISTS[name], getattr(network, name)
        for first in range(0, len(items), size):
            yield from adapter.dump_python(list(items[first : first + size]), mode="json")
    elif isinstance(dumped, list):
        yield from dumped


def _drop_unset(fields: dict[str, object], defaults: Mapping[str, object]) -> bool:
    """Whether any of them is set."""
    for name, default in defaults.items():
        if fields[name] == default:
            del fields[name]
    return any(name in fields for name in defaults)


def read_network(path: str | Path) -> Network:
    """Read a network file and check all of it, since people edit these by hand."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() == ".zip":
        raise NetworkError(f"{path} {_OTHER_KIND}")
    if path.suffix.lower() == ".sumocfg":
        raise NetworkError(
            f"{path} is not a network file: run it with `unbunch sumo run`, "
            "or make one from it with `unbunch sumo import`"
        )
    try:
        _check_size(path, path.stat().st_size)
        return network_from(path.read_bytes(), path)
    except OSError as error:
        raise NetworkError(f"cannot read {path}: {error.strerror}") from error


def network_from(content: bytes, path: str | Path) -> Network:
    """From a file's content. `path` is for messages."""
    fields = _fields(content, path)
    try:
        check_version(json.loads(bytes(fields.pop("format_version", b"null"))), FORMAT_VERSION)
    except ValueError as error:
        raise NetworkError(f"{path} is not a network file that can be read: {error}") from None
    try:
        long = [name for name in _LONG_LISTS if bytes(fields.get(name, b"")).startswith(b"[")]
        network: Network = _validated(_NETWORK, fields | {name: [] for name in long})
        items: dict[str, Any] = {name: tuple(_validated_items(name, fields[name])) for name in long}
        check_network(network := replace(network, **items))
    except NetworkError as error:
        raise NetworkError(f"{path}: {error}") from None
    return network


def _fields(content: bytes, path: str | Path) -> dict[str, msgspec.Raw]:
    """Each is left as JSON, since pydantic is strict and yet takes arrays for tuples only there."""
    try:
        text = content.decode(json.detect_encoding(content))
        return msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        raise NetworkError(f"{path} {_OTHER_KIND}") from None
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"(?<=\()byte (\d+)", lambda at: _line_of(content, int(at[1])), str(error))
        raise NetworkError(f"{path} is not valid JSON: {cause}") from None


def _line_of(content: bytes, offset: int) -> str:
    number = content.count(b"\n", 0, offset) + 1
    return f"line {number}"


def _validated_items(name: str, whole: msgspec.Raw) -> Iterator[Any]:
    (adapter, size), items = _LONG_LISTS[name], msgspec.json.decode(whole, type=list[msgspec.Raw])
    for first in range(0, len(items), size):
        yield from _validated(adapter, items[first : first + size], (name, first))


def _validated(adapter: TypeAdapter[Any], value: object, at: tuple[str, int] | None = None) -> Any:
    """`at`: the list that the value is a piece of, and where in that it starts."""
    try:
        return adapter.validate_json(msgspec.json.encode(value), strict=True, extra="forbid")
    except ValidationError as error:
        raise NetworkError(_first_fault(error, at)) from None


def _check_size(path: str | Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise NetworkError(
            f"{path} passes the limit of {MAX_FILE_BYTES / 1e6:,.0f} MB for a network file: "
            "import fewer routes with --route"
        )


def _first_fault(error: ValidationError, at: tuple[str, int] | None) -> str:
    fault = error.errors(include_url=False, include_input=False)[0]
    path = fault["loc"]
    if at:
        path = (at[0], at[1] + int(path[0]), *path[1:]) if path else at[:1]
    where = "".join(f"[{x}]" if isinstance(x, int) else f".{x}" for x in path)
    cause = "no such field" if fault["type"] == "unexpected_keyword_argument" else fault["msg"]
    return f"{where.lstrip('.') or 'the file'}: {cause}"
