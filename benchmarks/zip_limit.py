"""Measures what it costs `unbunch network import` to refuse a zip that unpacks past its limit."""

import struct
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from command_cost import import_cost, python_cost

UNPACKED_MB = 2_000
REFUSALS = {2_000: "past the limit", 990: "not a readable zip", 1: "not a readable zip"}
"""By the size in MB that the zip declares."""
SIZE_OFFSET = 24
"""Of a member's unpacked size, within its entry in the zip's directory."""


def write_zip(path: Path) -> None:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("stop_times.txt", "w") as member,
    ):
        for _ in range(UNPACKED_MB):
            member.write(b"0" * 1_000_000)


def declare(path: Path, size_mb: int) -> None:
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + SIZE_OFFSET, size_mb * 1_000_000)
    path.write_bytes(data)


def main(scratch: Path) -> None:
    write_zip(feed := scratch / "feed.zip")
    print(f"| A zip that holds {UNPACKED_MB:,} MB | CPU s | Peak MB |\n|---|--:|--:|")
    costs = {"Start-up alone": python_cost("-c", "import unbunch.cli.network")}
    for size_mb, refusal in REFUSALS.items():
        declare(feed, size_mb)
        costs[f"It declares {size_mb:,} MB"] = import_cost(feed, scratch / "n.json", refusal)
    for name, cost in costs.items():
        print(f"| {name} | {cost.cpu_s:.1f} | {cost.peak_mb:,.0f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
