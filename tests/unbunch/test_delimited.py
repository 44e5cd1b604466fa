"""Tables are read the same however they were saved."""

import pytest

from unbunch import delimited as tables
from unbunch.delimited import read_table
from unbunch.errors import FeedError


def read(data):
    return read_table(data, "stops.csv", ["stop_id", "name"], ["load"])


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        (b"stop_id,name\n007,Ash\n8,\n", [2, 3]),
        (b"\xef\xbb\xbfstop_id,name\r\n007,Ash\r\n8,", [2, 3]),
        (b"stop_id,name\r007,Ash\r8\r", [2, 3]),
        (b"Stop ID; NAME \n 007 ;Ash\n8; \n", [2, 3]),
        (b"name\tother\tstop-id\nAsh\tx\t007\n\t\t8\n", [2, 3]),
        (b'"stop_id"| "name"\n"007"| "Ash"\n"8"|""\n', [2, 3]),
        (b"Stops, by name\n\nstop_id,name\n\n007,Ash,,\n,\n8,\n\n", [5, 7]),
        (b"stop_id,name\n007,Ash\nStop_ID,Name\n8,\n", [2, 4]),
        (b'stop_id,name,note\n007,Ash,"two\nlines"\n8,,a 5" kerb\n', [2, 4]),
    ],
)
def test_every_way_of_saving_gives_the_same_values_and_true_rows(data, rows):
    assert read(data).to_dict(as_series=False) == {
        "stop_id": ["007", "8"],
        "name": ["Ash", None],
        "load": [None, None],
        "row": rows,
    }


def test_a_header_alone_is_a_table_without_rows():
    assert read(b"stop_id,name").shape == (0, 4)


def test_a_long_table_loses_no_row():
    table = read(b"stop_id,name\n" + b"".join(b"%d,x\n" % n for n in range(60_000)))
    assert (len(table), table.row(-1)) == (60_000, ("59999", "x", None, 60_001))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no column stop_id, name"),
        (b"stop_id,title\n1,Ash\n", "no column name in"),
        (b"stop_id,name,Name\n", "row 1: there are two columns named name"),
        (b"stop_id,name\n1,Ash\n2,Birch, North\n", "row 3: 3 values for 2 columns"),
        (b'stop_id,name\n1,"Ash\n2,Birch\n', "row 2: a quote"),
        (b"stop_id,name\n1,Ash\n2,Caf\xe9\n", "row 3: this is not UTF-8"),
    ],
)
def test_an_unreadable_table_names_the_row_and_cause(data, message):
    with pytest.raises(FeedError, match=f"^stops.csv.*{message}"):
        read(data)


def test_too_many_rows_are_refused():
    with pytest.raises(FeedError, match="limit of 20,000,000 rows"):
        read(b"stop_id,name" + b"\n" * (tables.MAX_ROWS + 1))


def test_a_value_with_line_breaks_is_whole_wherever_a_block_ends(monkeypatch):
    for length in (1, 9, 14):
        monkeypatch.setattr(tables, "BLOCK_LENGTH", length)
        table = read(b'stop_id,name\n1,Ash\n2,"Old\n\nGate"\n\n3,Cedar')
        assert table.select("name", "row").rows() == [("Ash", 2), ("Old\n\nGate", 3), ("Cedar", 7)]
