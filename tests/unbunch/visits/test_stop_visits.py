from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest

from tests.written_visits import visits_as_written
from unbunch import delimited
from unbunch.errors import FeedError
from unbunch.visits import tables

VISIT = {
    "service_date": "2019-09-23",
    "trip_id_performed": "007",
    "scheduled_stop_sequence": "2",
    "vehicle_id": "bus",
    "stop_id": "B",
    "actual_arrival_time": "2019-09-23T13:15:04-05:00",
    "actual_departure_time": "",
    "departure_load": "41",
}
ARRIVAL = datetime(2019, 9, 23, 18, 15, 4, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(*changes, timezone="America/Chicago"):
        path = tmp_path / "visits.csv"
        pl.DataFrame([VISIT | change for change in changes]).write_csv(path)
        return visits_as_written(path, timezone)

    return read


def test_a_visit_keeps_its_ids_as_text(read):
    assert read({}).row(0, named=True) == {
        "row": 2,
        "service_date": date(2019, 9, 23),
        "run_id": "007",
        "trip_id": "007",
        "vehicle_id": "bus",
        **dict.fromkeys(("route_id", "direction", "block_id")),
        **dict.fromkeys(("written_arrival", "written_departure")),
        "stop_id": "B",
        "stop_sequence": 2,
        "arrival": ARRIVAL,
        "departure": None,
        "dwell_s": None,
        "departure_load": 41,
        "boardings": None,
        "alightings": None,
        **dict.fromkeys(("rear_boardings", "rear_alightings")),
    }


@pytest.mark.parametrize(
    "written",
    [
        "2019-09-23T18:15:04Z",
        "2019-09-23 23:45:04.000+0530",
        "2019-09-23 13:15:04-05",
        "2019-09-23 13:15:04",
        "9/23/2019 1:15:04 PM",
        "23.09.2019 13:15:04",
        "23-Sep-2019 13:15:04",
        "1569262504",
        "1569262504000",
        "1:15:04 PM",
        "47704",
        "Mon, September 23, 2019 1:15:04 PM",
        "1900-01-01T13:15:04Z",
        "12/30/1899 1:15:04 PM",
        "1/0/1900 13:15:04",
    ],
)
def test_every_spelling_of_a_time_is_the_same_moment(read, written):
    assert read({"actual_arrival_time": written})["arrival"].to_list() == [ARRIVAL]


def test_one_unambiguous_date_settles_the_column(read):
    visits = read({"service_date": "03/09/2019"}, {"service_date": "23/09/2019"})
    assert visits["service_date"].to_list() == [date(2019, 9, 3), date(2019, 9, 23)]


def test_the_service_date_settles_what_the_day_of_a_time_is(read):
    visits = read({"service_date": "2019-09-03", "actual_arrival_time": "3/9/2019 13:15:04"})
    assert visits["arrival"].to_list() == [ARRIVAL - 20 * 86_400]


def test_dates_of_which_a_spreadsheet_converted_some_are_refused(read):
    with pytest.raises(FeedError, match="not written like the other dates"):
        read(*[{"service_date": "09/13/2019"}, {"service_date": "2019-03-09"}] * 4)


def test_a_dwell_stands_in_for_a_departure(read):
    assert read({"dwell": "12"})["departure"].to_list() == [ARRIVAL + 12]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("service_date", "", "is empty"),
        ("service_date", "someday", "not a date"),
        ("service_date", "03/09/2019", "ambiguous: .* 2019-03-09 or 2019-09-03"),
        ("service_date", "19-09-03", "ambiguous"),
        ("trip_id_performed", "", "is empty"),
        ("vehicle_id", "x" * 257, "limit of 256"),
        ("scheduled_stop_sequence", "2.5", "not a whole number"),
        ("scheduled_stop_sequence", "-1", "not a GTFS stop_sequence"),
        ("departure_load", "full", "not a number"),
        ("departure_load", "inf", "not a number"),
        ("trip_id_performed", "9.1004E+08", "rounded by a spreadsheet"),
        ("actual_arrival_time", "2019-09-23 13h", "not a date and time"),
        ("actual_arrival_time", "1569262", "not a date and time"),
        ("actual_arrival_time", "2019-11-03 01:30:00", "change of the clocks"),
        ("actual_arrival_time", "2019-03-10 02:30:00", "change of the clocks"),
    ],
)
def test_a_column_with_no_good_cell_is_named_with_its_row_and_cause(read, column, value, cause):
    with pytest.raises(FeedError, match=f"visits.csv, row 2: {column} .*{cause}"):
        read({column: value})


def test_a_local_time_is_refused_where_no_zone_is_known(read):
    with pytest.raises(FeedError, match=r"row 3: .* no UTC offset"):
        read({}, {"actual_arrival_time": "2019-09-23 13:15:04"}, timezone=None)


def test_a_visit_needs_a_stop_and_a_file_needs_a_time(read):
    with pytest.raises(FeedError, match="no stop_id and no scheduled_stop_sequence"):
        read({"stop_id": "", "scheduled_stop_sequence": ""})
    with pytest.raises(FeedError, match="no actual_arrival_time"):
        read({"actual_arrival_time": "NA"})


def test_the_run_stands_in_for_a_missing_vehicle(read):
    assert read({"vehicle_id": ""})["vehicle_id"].to_list() == ["007"]


def test_typed_parquet_reads_as_the_csv_does(read, tmp_path):
    typed = {
        "service_date": date(2019, 9, 23),
        "scheduled_stop_sequence": 2,
        "stop_id": 417.0,
        "actual_arrival_time": datetime.fromtimestamp(ARRIVAL, UTC),
        "departure_load": 41,
    }
    pl.DataFrame([VISIT | typed]).write_parquet(tmp_path / "visits.parquet")
    from_parquet = visits_as_written(tmp_path / "visits.parquet").drop("row")
    assert from_parquet.to_dicts() == read({"stop_id": "417"}).drop("row").to_dicts()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PAR1 cut short", "cannot be read as Parquet"),
        (b"service_date,trip_id_performed\n", "has no stop visits"),
        (b"service_date,trip\n2019-09-23,1\n", "no column trip_id_performed"),
        (b"service_date,trip_id_performed\n" + b"x" * 101, "limit of 100 bytes"),
        (None, "cannot read"),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(tables, "MAX_BYTES", 100)
    if content:
        (tmp_path / "visits").write_bytes(content)
    with pytest.raises(FeedError, match=cause):
        visits_as_written(tmp_path / "visits")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["417.0", "9,00"], ["417", "9"]),
        (["417.0", "417.1"], ["417.0", "417.1"]),
        (["417.0", "417"], ["417.0", "417"]),
    ],
)
def test_ids_lose_their_decimals_only_where_the_whole_column_was_saved_so(read, written, meant):
    assert read(*({"stop_id": stop} for stop in written))["stop_id"].to_list() == meant


@pytest.mark.parametrize(
    ("written", "later_s"),
    [
        ("1900-01-02 13:15:04", 86_400),
        (time(13, 15, 4), 0),
        (timedelta(hours=37, minutes=15, seconds=4), 86_400),
        (datetime.fromisoformat("1900-01-01 13:15:04"), 0),
        (datetime.fromisoformat("2019-09-23 13:15:04"), 0),
        (datetime.fromisoformat("2019-09-23 13:15:04.25-05:00"), 0.25),
        (1569262504123, 0.123),
    ],
)
def test_a_typed_time_is_read_as_what_it_is(tmp_path, written, later_s):
    pl.DataFrame([VISIT | {"actual_arrival_time": written}]).write_parquet(tmp_path / "visits")
    (arrival,) = visits_as_written(tmp_path / "visits", "America/Chicago")["arrival"]
    assert arrival - ARRIVAL == pytest.approx(later_s, abs=1e-4)


@pytest.mark.parametrize(
    "written",
    ["20190923", "2019/9/23", "9/23/19", "23.09.19", "23 Sep 2019", "Sep 23, 2019", "43731"],
)
def test_every_spelling_of_a_date_is_the_same_day(read, written):
    assert read({"service_date": written})["service_date"].to_list() == [date(2019, 9, 23)]


def test_a_long_table_is_judged_as_a_whole_and_not_block_by_block(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 100)
    early = {"service_date": "03/09/2019"}
    visits = read(*[early | {"departure_load": "full"}] * 2, early, {"service_date": "23/09/2019"})
    assert visits["service_date"].to_list() == [date(2019, 9, 3)] * 3 + [date(2019, 9, 23)]
    assert visits["departure_load"].to_list() == [None, None, 41, 41]
    with pytest.raises(FeedError, match="row 2: departure_load 'full'"):
        read(*[{"departure_load": "full"}, {}] * 4)


def test_columns_that_can_be_done_without_never_have_a_file_refused(read):
    visit = read({"schedule_departure_time": "soon", "block_id": "6.26056E+11"}).row(0, named=True)
    assert (visit["arrival"], visit["written_departure"], visit["block_id"]) == (
        ARRIVAL,
        None,
        None,
    )
