"""Reads a column of points: WKT, WKB or its hex, or GeoParquet's own x and y."""

from typing import Literal

import polars as pl

_WKT = r"(?i)^(?:SRID=[0-9]+;)?POINT\s*Z?M?\s*\(\s*(?<x>\S+)\s+(?<y>[^\s)]+)"
_WKB: dict[Literal["little", "big"], str] = {
    "little": "01(?:010000[048c]0|e9030000|010000[26ae]0.{8})",
    "big": "00(?:[048c]0000001|000003e9|[26ae]0000001.{8})",
}
"""In hex, what comes before a point's x and y. PostGIS adds an SRID."""


def longitudes_and_latitudes(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Null where a cell is no point, and NaN where it is an empty one."""
    if isinstance(cells.dtype, pl.BaseExtension):
        cells = cells.ext.storage()
    if cells.dtype == pl.Struct:
        return cells.struct[0].cast(pl.Float64), cells.struct[1].cast(pl.Float64)
    text = cells.bin.encode("hex") if cells.dtype == pl.Binary else cells.cast(pl.String)
    text = text.str.replace("(?i)EMPTY$", "(nan nan)")
    x, y = text.str.extract_groups(_WKT).struct.unnest().cast(pl.Float64, strict=False)
    for order, start in _WKB.items():
        packed = text.str.extract(rf"(?i)^(?:\\x|0x)?{start}([0-9a-f]{{32}})").str.decode("hex")
        both = packed.bin.reinterpret(dtype=pl.Array(pl.Float64, 2), endianness=order)
        x, y = x.fill_null(both.arr.get(0)), y.fill_null(both.arr.get(1))
    return x, y
