"""Reads a user's table of stops' attributes and nearby places."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from unbunch.delimited import MISSING, read_table, refuse, with_known_ids, without_decimals
from unbunch.errors import FeedError

MAX_BYTES = 50_000_000


def read_attributes(path: Path, stop_ids: Collection[str]) -> dict[str, dict[str, str]]:
    """By `stop_id`, then by column in alphabetical order. A stop may have several rows."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FeedError(f"{path.name} passes the limit of {MAX_BYTES:,} bytes")
        table = read_table(path.read_bytes(), path.name, ["stop_id"], None)
    except OSError as error:
        raise FeedError(f"cannot read {path}: {error.strerror}") from None
    columns = sorted(set(table.columns) - {"stop_id", "row"})
    if not columns:
        raise FeedError(f"{path.name} has no column but stop_id")
    ids = table["stop_id"]
    refuse(table, ids.is_null(), path.name, "stop_id", "is blank")
    if not ids.is_in(list(stop_ids)).any():
        ids = ids.to_frame().select(without_decimals("stop_id")).to_series()
    ids = with_known_ids(ids, stop_ids)
    if not ids.is_in(list(stop_ids)).any():
        raise FeedError(
            f"{path.name} describes none of the network's stops, whose ids are like "
            f"{next(iter(stop_ids))!r}"
        )
    values: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for column in columns:
        for stop_id, text in zip(ids, table.get_column(column), strict=True):
            if text and text.upper() not in (*MISSING, "-"):
                values[stop_id][column].add(" ".join(text.split()))
    return {
        stop_id: {name.replace("_", " "): ", ".join(sorted(own[name])) for name in sorted(own)}
        for stop_id, own in values.items()
    }
