import pytest

from training.semantic.attributes import read_attributes
from unbunch.errors import FeedError

CLEAN = {"1": {"nearby places": "Library, Main Hall", "shelter": "yes"}, "2": {"shelter": "no"}}


def read(tmp_path, text):
    (tmp_path / "stops.csv").write_text(text, encoding="utf-8")
    return read_attributes(tmp_path / "stops.csv", ["1", "2", "3"])


@pytest.mark.parametrize(
    "text",
    [
        'stop_id,shelter,nearby_places\n1,yes,"Library, Main Hall"\n2,no,\n',
        "\ufeffOur stops;;\r\n\r\nNearby Places;Stop ID;SHELTER\r\n"
        "Library,  Main Hall;1;yes\r\n;;\r\n;2;no\r\n",
        "stop_id\tshelter\tnearby places\n1.0\tyes\tMain Hall\n2.0\tno\n1.0\tyes\tLibrary\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,shelter\n1,yes\n", "no column stop_id"),
        ("stop_id\n1\n", "no column but stop_id"),
        ("stop_id,shelter\n1,yes\n,no\n", "row 3: stop_id is blank"),
        ("stop_id,shelter\nA1,yes\n", "none of the network's stops, whose ids are like '1'"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(FeedError, match=message):
        read(tmp_path, text)


def test_dropped_zeros_are_put_back_and_words_for_nothing_describe_nothing(tmp_path):
    (tmp_path / "stops.csv").write_text("stop_id,*,near\n1,N/A,Library\n20,x,-\n3,,Park\n")
    found = read_attributes(tmp_path / "stops.csv", ["001", "20", "03", "003"])
    assert found == {"001": {"near": "Library"}, "20": {"*": "x"}, "3": {"near": "Park"}}
