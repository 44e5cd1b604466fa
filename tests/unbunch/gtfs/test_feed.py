"""A feed's files are found in zips and folders, within limits."""

import struct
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
    ("declared_bytes", "message"), [(2_000_000_000, "limit of 1,000 MB"), (10, "not a readable")]
)
def test_a_zip_is_unpacked_no_further_than_it_declares_or_the_limit(
    folder, declared_bytes, message
):
    path = zip_feed(folder)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, declared_bytes)
    path.write_bytes(data)
    with pytest.raises(FeedError, match=message):
        import_gtfs(path)


def test_a_truncated_or_absent_zip_is_named(folder):
    path = zip_feed(folder)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(FeedError, match=r"feed\.zip is not a readable zip"):
        import_gtfs(path)
    with pytest.raises(FeedError, match=r"cannot read .*absent\.zip"):
        import_gtfs(folder / "absent.zip")
