"""Stop visits as agencies export them, matched to a line of four stops."""

import gc
import gzip
import tempfile
import zipfile
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest

from tests.networks import DAY, EIGHT, line_network, loop_network
from unbunch.errors import FeedError
from unbunch.visits import spool
from unbunch.visits.options import record_options
from unbunch.visits.records import COLUMNS, read_records, read_stop_visits

NETWORK = line_network(stops=4, trips=6)
TIMES = pl.col("actual_arrival_time", "actual_departure_time")
VISITS = pl.DataFrame(
    {
        "service_date": str(DAY),
        "trip_id_performed": f"T{trip}",
        "scheduled_stop_sequence": stop + 1,
        "vehicle_id": f"b{trip}",
        "stop_id": f"S{stop}",
        "actual_arrival_time": int(EIGHT) + 300 * trip + 60 * stop + 5,
        "actual_departure_time": int(EIGHT) + 300 * trip + 60 * stop + 15,
        "boarding_1": 2,
    }
    for trip in range(6)
    for stop in range(4)
)


@pytest.fixture
def read(tmp_path):
    def read(content=VISITS, network=NETWORK, **options):
        text = content if isinstance(content, str) else content.write_csv()
        (tmp_path / "visits.csv").write_text(text)
        return read_records(tmp_path / "visits.csv", network, record_options(**options))

    return read


def said(records):
    return "\n".join(records.notes.lines())


def test_a_visit_has_its_line_its_place_and_its_scheduled_time(read):
    visits = read().visits
    assert visits.schema == COLUMNS
    columns = "trip_id", "route_id", "direction_id", "position", "scheduled", "departure"
    assert visits.select(columns).row(6) == ("T1", "R", 0, 2, EIGHT + 420, EIGHT + 435)


@pytest.mark.parametrize(
    "change",
    [
        lambda visits: visits.with_columns(TIMES - int(EIGHT) + 8 * 3600),
        lambda visits: visits.with_columns(pl.col("scheduled_stop_sequence") - 1).drop("stop_id"),
        lambda visits: visits.drop("actual_departure_time").with_columns(dwell=10),
        lambda visits: visits.rename({"boarding_1": "Boardings"}),
        lambda visits: visits.write_csv() + "24 rows selected\n",
        lambda visits: visits.write_csv() + "Total,,,,,,,48\n",
        lambda visits: visits.write_csv() + "2026-06-02,T5,,b5,NA,NA,1780389000,0\n",
        lambda visits: visits.write_csv().replace(",2\n", ',"2" \n'),
        lambda visits: pl.concat([visits, visits]).reverse(),
    ],
    ids=["seconds", "from 0", "dwell", "boardings", "footer", "total", "added", "quoted", "twice"],
)
def test_ordinary_exports_give_the_same_visits(read, change):
    assert read(change(VISITS)).visits.drop("dwell_s").equals(read().visits.drop("dwell_s"))


def test_matching_in_parts_changes_nothing(read, monkeypatch):
    whole = read().visits
    monkeypatch.setattr(spool, "BATCH_ROWS", 5)
    assert read().visits.equals(whole)


def test_a_package_is_read_as_a_folder_a_zip_or_its_gzipped_table(read, tmp_path):
    performed = VISITS.with_columns(trip_id_performed="P" + pl.col("trip_id_performed"))
    trips = performed.with_columns(trip_id_scheduled=VISITS["trip_id_performed"]).select(
        "service_date", "trip_id_performed", "trip_id_scheduled", "vehicle_id"
    )
    (folder := tmp_path / "tides").mkdir()
    table = folder / "stop_visits.csv.gz"
    table.write_bytes(gzip.compress(performed.drop("vehicle_id").write_csv().encode()))
    trips.unique().write_csv(folder / "trips_performed.csv")
    (folder / "vehicles.csv").write_text("vehicle_id\nb0\n")
    with zipfile.ZipFile(tmp_path / "tides.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, f"export/{path.name}")
    for source in (folder, table, tmp_path / "tides.zip"):
        visits = read_records(source, NETWORK).visits
        assert visits.drop("run_id").equals(read().visits.drop("run_id"))
    table.write_bytes(table.read_bytes()[:-20])
    with pytest.raises(FeedError, match=r"cannot read stop_visits\.csv\.gz"):
        read_records(folder, NETWORK)


def test_an_added_trip_with_only_a_route_is_an_extra_run(read, tmp_path):
    added = VISITS[:4].with_columns(TIMES + 100, trip_id_performed=pl.lit("extra"))
    (tmp_path / "trips_performed.csv").write_text(
        "service_date,trip_id_performed,route_id\n2026-06-02,extra,R\n"
    )
    visits = read(pl.concat([VISITS, added])).visits.filter(run_id="extra")
    assert visits.select("trip_id", "start_s").rows() == [("T0", 8 * 3600 + 115)] * 4


@pytest.mark.parametrize("absent", [None, "T3"])
def test_late_runs_with_only_a_route_keep_their_own_trips(read, tmp_path, absent):
    # T1 and T2 are each nearer in time to the trip after it.
    late_s = {"T0": 0, "T1": 200, "T2": 170, "T3": 60, "T4": 10, "T5": -20}
    late_s.pop(absent, None)
    rows = "".join(f"2026-06-02,run {trip},R\n" for trip in late_s)
    (tmp_path / "trips_performed.csv").write_text(
        f"service_date,trip_id_performed,route_id\n{rows}"
    )
    trip = pl.col("trip_id_performed")
    late = VISITS.filter(trip.is_in(list(late_s))).with_columns(
        TIMES + trip.replace_strict(late_s), trip_id_performed="run " + trip
    )
    runs = read(late).visits.select("run_id", "trip_id", "start_s").unique().sort("run_id")
    assert runs.rows() == [(f"run {trip}", trip, None) for trip in late_s]


def test_one_bad_cell_or_row_is_named_and_many_are_refused(read):
    text = VISITS.write_csv()
    records = read(text.replace(str(int(EIGHT) + 65), "#VALUE!").replace("b5,S3", "b,5,S3"))
    assert records.visits["arrival"][:3].to_list() == [EIGHT + 5, None, EIGHT + 125]
    assert "visits.csv, row 3: actual_arrival_time '#VALUE!' is not a date" in said(records)
    assert "row 25: 9 values for 8 columns" in said(records)
    with pytest.raises(FeedError, match="row 2: scheduled_stop_sequence 'one' is not a whole"):
        read(text.replace(",1,b", ",one,b"))


def test_reports_of_one_visit_are_merged_and_every_row_is_accounted_for(read):
    more = VISITS[1:2].with_columns(TIMES + 20)
    stray = VISITS[:2].with_columns(trip_id_performed=pl.lit("junk"))
    records = read(pl.concat([VISITS, more, stray]))
    visit = records.visits.select("arrival", "departure", "boardings").row(1)
    assert visit == (EIGHT + 65, EIGHT + 95, 4)
    assert (records.notes.read, records.notes.used, records.notes.dropped.total()) == (27, 24, 3)


def test_vehicle_ids_that_a_spreadsheet_rounded_do_not_make_one_bus(read):
    records = read(VISITS.with_columns(vehicle_id=pl.lit("6.26056E+11")))
    assert records.visits["vehicle_id"].n_unique() == 6
    assert "spreadsheet has rounded vehicle ids" in said(records)


def test_local_times_marked_z_are_refused_until_the_user_says_so(read):
    chicago = replace(NETWORK, timezone="America/Chicago")
    marked = VISITS.with_columns(pl.from_epoch(TIMES).dt.strftime("%FT%TZ"))
    with pytest.raises(FeedError, match=r"by -5\.0 h.* --local-times"):
        read(marked, chicago)
    assert read(marked, chicago, local_times=True).visits["arrival"][0] == EIGHT + 5 * 3600 + 5
    assert "agency's, in America/Chicago" in said(
        read(marked.write_csv().replace("Z", ""), chicago)
    )


def test_counts_that_were_not_read_are_named(read):
    with_rear = VISITS.with_columns(ons_rear=1, on_time=True)
    assert "were not read: ons_rear." in said(read(with_rear))
    records = read(with_rear, column=["boarding_2=Ons rear"])
    assert (records.visits["boardings"][0], records.notes.remarks) == (3, [])


def test_times_to_the_minute_are_said_to_be_rounded(read):
    records = read(VISITS.with_columns(pl.from_epoch(TIMES).dt.strftime("%F %H:%M")))
    assert "rounded to the minute" in said(records)
    assert (records.notes.resolution_s, read().notes.resolution_s) == (60, 1)


@pytest.mark.parametrize(
    ("options", "days"),
    [
        ({"dates": ["2026-06-03"]}, [3]),
        ({"dates": ["2026-06-03.."], "exclude_dates": ["20260604"]}, [3, 5]),
        ({"exclude_dates": ["2026-06-03..2026-06-04"]}, [2, 5]),
    ],
)
def test_dates_can_be_chosen_and_excluded(read, options, days):
    visits = on_days(0, 1, 2, 3)
    assert read(visits, **options).notes.dates == [date(2026, 6, day) for day in days]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dates": ["2026-07-01"]}, "it runs from 2026-06-02 to 2026-06-02"),
        ({"dates": ["02/06/2026"]}, "is not like 2026-02-16"),
        ({"exclude_dates": ["2026-06-03..2026-06-01"]}, "ends before it starts"),
        ({"simulation": "x"}, "among a journal's fleets"),
    ],
)
def test_options_that_cannot_be_met_are_refused(read, options, cause):
    with pytest.raises(FeedError, match=cause):
        read(**options)


def test_a_days_averages_are_shared_among_the_trips_of_lines_with_no_counts(read, tmp_path):
    (path := tmp_path / "apc.csv").write_text("stop_id,boardings\nS0,30\nS1,9\nTotal,39\n")
    visits = read(VISITS.drop("boarding_1"), stop_averages=path).visits
    assert visits.select("boardings", "averaged")[:3].rows() == [(5, True), (1.5, True), (0, True)]
    assert read(stop_averages=path).visits.equals(read().visits)
    path.write_text("stop_id,boardings\n0,30\n")
    with pytest.raises(FeedError, match=r"like .*'0'.*, and the feed's like .*'S0'"):
        read(stop_averages=path)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1,230", "4.5"),
        ("1.230", "4,5"),
        ("1,230.0", "4.5"),
        ("1\xa0230", "4,50"),
        ("1.23E+03", "4.5"),
    ],
)
def test_averages_may_mark_their_thousands(read, tmp_path, first, second):
    path = tmp_path / "apc.csv"
    path.write_text(f'stop_id,boardings\nS0,"{first}"\nS1,"{second}"\n', encoding="utf-8")
    visits = read(VISITS.drop("boarding_1"), stop_averages=path).visits
    assert visits["boardings"][:2].to_list() == [205, 0.75]


@pytest.mark.parametrize("busiest", ["1,230", "1.230"])
def test_an_average_that_could_be_a_thousand_times_larger_is_refused(read, tmp_path, busiest):
    (path := tmp_path / "apc.csv").write_text(f'stop_id,boardings\nS0,9\nS1,"{busiest}"\n')
    with pytest.raises(FeedError, match=f"row 3: boardings '{busiest}' is ambiguous"):
        read(VISITS.drop("boarding_1"), stop_averages=path)


def test_laps_that_share_a_trip_id_are_told_apart(read):
    laps = VISITS.with_columns(
        trip_id_performed=pl.lit("F"),
        stop_id=pl.col("stop_id").replace("S3", "S0"),
        vehicle_id=pl.col("vehicle_id").replace({"b2": "b0", "b4": "b0"}),
    )
    visits = read(laps, loop_network(stops=3, trips=6, frequencies=True)).visits
    starts_s = visits.filter(position=3)["start_s"].sort() - 8 * 3600
    assert (len(visits), starts_s.to_list()) == (24, [0, 300, 600, 900, 1200, 1500])


def on_days(*days):
    """`VISITS` so many days after `DAY`."""
    return pl.concat(
        VISITS.with_columns(TIMES + n * 86_400, service_date=pl.lit(str(DAY + timedelta(n))))
        for n in days
    )


def test_days_set_aside_on_disk_give_the_same_visits_and_leave_no_file(read, monkeypatch, tmp_path):
    """The last day is past the calendar's end."""
    visits = on_days(0, 1, 2, 300).sample(fraction=1, shuffle=True, seed=1)
    whole = read(visits)
    monkeypatch.setattr(spool, "HELD_ROWS", 30)
    monkeypatch.setattr(spool, "BATCH_ROWS", 30)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    in_parts = read(visits)
    assert in_parts.visits.equals(whole.visits)
    assert (len(whole.visits), in_parts.notes.dropped) == (72, {"no service on that date": 24})
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["visits.csv"]


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("tables.MAX_ROWS", "limit of 23 rows"),
        ("records.MAX_VISITS_A_DAY", "limit of 23 visits a day on 2026-06-02"),
        ("records.MAX_HELD_VISITS", "limit of 23 visits: choose some --dates"),
    ],
)
def test_records_past_a_limit_are_refused_in_words(read, monkeypatch, limit, cause):
    monkeypatch.setattr(f"unbunch.visits.{limit}", 23)
    with pytest.raises(FeedError, match=cause):
        read()


def test_cancelled_trips_are_listed_and_runs_with_no_riders_are_dropped(read, tmp_path):
    (tmp_path / "trips_performed.csv").write_text(
        "service_date,trip_id_performed,trip_id_scheduled,route_id,schedule_trip_start,"
        "schedule_relationship,trip_type\n"
        "2026-06-02,,T1,R,,Canceled,In service\n"
        "2026-06-02,,T2,R,,CANCELLED,\n"
        "2026-06-02,vendor 3,,R,2026-06-02T08:15:00Z,Canceled,\n"
        "2026-06-03,T0,,R,,Canceled,\n"
        "2026-06-02,T4,,R,,Added,Deadhead\n"
        "2026-06-02,T5,,R,,Scheduled,Extra Pullin\n"
    )
    made = VISITS.filter(pl.col("trip_id_performed").is_in(["T0", "T4", "T5"]))
    records = read(made, dates=["2026-06-02"])
    assert records.cancelled.rows() == [(DAY, trip, None) for trip in ("T1", "T2", "T3")]
    assert (set(records.visits["trip_id"]), records.notes.dropped) == (
        {"T0"},
        {"out of service": 8},
    )


def test_a_vendors_own_trip_ids_beside_a_route_and_any_word_for_the_direction_are_read(read):
    own = VISITS.with_columns(
        trip_id_performed="V" + pl.col("trip_id_performed"),
        route_id=pl.lit("R"),
        direction_id=pl.lit("Inbound"),
    )
    assert read(own).visits["trip_id"].equals(read().visits["trip_id"])


@pytest.mark.parametrize(
    ("words", "numbers"),
    [(["Inbound", "Outbound"], [1, 0]), (["2", "1"], [1, 0]), (["1", "1"], [1, 1])],
)
def test_with_no_network_a_routes_two_directions_are_numbered(tmp_path, words, numbers):
    visits = VISITS[[0, 4]].with_columns(route_id=pl.lit("R"), direction_id=pl.Series(words))
    visits.write_csv(tmp_path / "visits.csv")
    assert read_stop_visits(tmp_path / "visits.csv", "UTC")[0]["direction_id"].to_list() == numbers


def test_each_date_takes_the_averages_of_its_own_day_type(read, tmp_path):
    """The dates are a Tuesday, a Saturday and a Sunday, each with six trips."""
    path, visits = tmp_path / "apc.csv", on_days(0, 4, 5).drop("boarding_1")
    path.write_text("stop_id,Day Type,boardings\nS0,Weekday,40\nS0,Weekday,20\nS0,SAT,30\n")
    first = read(visits, stop_averages=path).visits.filter(position=0, trip_id="T0")
    assert first["boardings"].to_list() == [10, 5, None]
    path.write_text("stop_id,day_type,boardings\nS0,Term,40\nS0,Summer,20\n")
    with pytest.raises(FeedError, match=r"several of day_type, such as 'summer' and 'term'"):
        read(visits, stop_averages=path)
