"""A feed's files are found in zips and folders, within limits."""

import struct
import tracemalloc
import zipfile

import pytest

from tests.feeds import write_feed, zip_feed
from unbunch.errors import FeedError
from unbunch.gtfs import import_gtfs


@pytest.fixture
def folder(tmp_path):
    return write_feed(tmp_path / "feed")


@pytest.mark.parametrize("inside", ["", "export/2024/"])
def test_a_zip_gives_the_same_network_as_its_folder(folder, inside):
    path = zip_feed(folder, inside)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/stop_times.txt", b"\x00\x05")
    assert import_gtfs(path) == import_gtfs(folder) == import_gtfs(folder.parent)


def test_a_folder_of_two_feeds_is_ambiguous(folder):
    write_feed(folder.parent / "other")
    with pytest.raises(FeedError, match="several feeds"):
        import_gtfs(folder.parent)


@pytest.mark.parametrize(
    ("declared_bytes", "message"),
    [(2_000_000_000, "limit of 1,000 MB"), (39_000_000, "not a readable"), (10, "not a readable")],
)
def test_a_zip_past_the_limit_or_its_declared_size_is_refused_in_little_memory(
    tmp_path, declared_bytes, message
):
    with zipfile.ZipFile(path := tmp_path / "feed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("stop_times.txt", b"0" * 40_000_000)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, declared_bytes)
    path.write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(FeedError, match=message):
            import_gtfs(path)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_compression_that_cannot_be_unpacked_in_pieces_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "feed.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("stop_times.txt", "trip_id")
    with pytest.raises(FeedError, match="unusual compression"):
        import_gtfs(path)


def test_a_truncated_or_absent_zip_is_named(folder):
    path = zip_feed(folder)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(FeedError, match=r"feed\.zip is not a readable zip"):
        import_gtfs(path)
    with pytest.raises(FeedError, match=r"cannot read .*absent\.zip"):
        import_gtfs(folder / "absent.zip")
