"""An archive of positions is tracked in shares of days, which are remembered."""

from dataclasses import replace

import polars as pl
import pytest

from tests.networks import EIGHT, line_network, network_of, pattern, trips_of
from tests.service.realtime.feed import bus, message
from tests.unbunch.visits.test_positions import NETWORK, POSITIONS, REPORTS, passed, saved
from unbunch.pool import Pool
from unbunch.visits import archive, feed_files, files, remembered, spool
from unbunch.visits.options import record_options
from unbunch.visits.records import RecordOptions, read_records


def on_days(count):
    undated = POSITIONS.drop("start_date")
    return pl.concat(undated.with_columns(pl.col("timestamp") + 86_400 * n) for n in range(count))


@pytest.fixture
def large(monkeypatch):
    """Every archive counts as large."""
    monkeypatch.setattr(archive, "FEW_POSITIONS", 0)


@pytest.fixture
def tracked(monkeypatch):
    """The number of positions in each share that has been tracked here."""
    sizes, track = [], archive.track
    monkeypatch.setattr(
        archive, "track", lambda rows, on: sizes.append(len(rows)) or track(rows, on)
    )
    return sizes


def test_shares_of_days_on_two_workers_give_the_visits_of_one_pass(tmp_path, monkeypatch):
    path = saved(on_days(3).sample(fraction=1, shuffle=True, seed=1), tmp_path)
    whole = read_records(path, NETWORK)
    monkeypatch.setattr(archive, "FEW_POSITIONS", 0)
    monkeypatch.setattr(archive, "SHARE_ROWS", 2)
    monkeypatch.setattr(spool, "HELD_ROWS", 10)
    monkeypatch.setattr(spool, "BATCH_ROWS", 10)
    shared = read_records(path, NETWORK, RecordOptions(pool=Pool(workers=2)))
    assert (len(whole.visits), shared.notes) == (24, whole.notes)
    assert shared.visits.equals(whole.visits)


@pytest.mark.parametrize("unnamed", [[], ["trip_id"]])
def test_a_bus_under_way_when_the_day_changes_makes_one_whole_run(unnamed, tmp_path):
    night = network_of([pattern(range(6))], trips_of(0, 1, start_s=27 * 3600 - 160))
    later_s = 19 * 3600 - 160
    positions = POSITIONS.filter(trip_id="T0").drop("start_date", *unnamed)
    path = saved(positions.with_columns(pl.col("timestamp") + later_s), tmp_path)
    assert passed(path, night) == [("T0", "b0", n, EIGHT + later_s + 60 * n) for n in (1, 2, 3, 4)]
    notes = read_records(path, night).notes
    assert (notes.read, "from 5 of 5 positions" in " ".join(notes.remarks)) == (4, True)


def test_only_days_whose_positions_network_or_code_have_changed_are_tracked_again(
    tmp_path, large, tracked, monkeypatch
):
    options = RecordOptions(cache=tmp_path / "cache")

    def days_tracked(positions, network=NETWORK):
        tracked.clear()
        visits = read_records(saved(positions, tmp_path), network, options).visits
        count = len(tracked)
        assert visits.equals(read_records(tmp_path / "positions.csv", network).visits)
        return count

    assert days_tracked(on_days(2)) == 2
    assert days_tracked(on_days(3).reverse()) == 1
    moved = on_days(2).with_columns(pl.col("longitude") + 1e-4 * (pl.int_range(pl.len()) == 2))
    assert days_tracked(moved) == 1
    assert days_tracked(on_days(1), replace(line_network(stops=7), name="longer")) == 1
    for path in options.cache.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert days_tracked(on_days(1)) == 1
    monkeypatch.setattr(remembered, "release", lambda: "another")
    assert days_tracked(on_days(1)) == 1


@pytest.mark.parametrize("kind", ["csv", "pb"])
def test_only_the_files_of_days_that_have_new_ones_are_read_again(
    kind, tmp_path, large, monkeypatch
):
    (folder := tmp_path / "archive").mkdir()
    options, opened, open_file = RecordOptions(cache=tmp_path / "cache"), [], files.File.open
    monkeypatch.setattr(
        files.File, "open", lambda file: opened.append(file.name) or open_file(file)
    )

    def write(day, trip):
        if kind == "csv":
            rows = on_days(day + 1).tail(10).filter(trip_id=f"T{trip}")
            rows = rows.with_columns(schedule_relationship=3 * ((day, trip) == (0, 2)))
            rows.write_csv(folder / f"{day}{trip}.csv")
            return
        for _, link, after_s in (each for each in REPORTS if each[0] == trip):
            at_s = after_s + 86_400 * day
            report = bus(at_s, f"b{trip}", f"T{trip}", to=link + 1, x=link + 0.5)
            report.trip.ClearField("start_date")
            (folder / f"{day}{trip}{link}.pb").write_bytes(message(at_s, report))

    def files_read():
        opened.clear()
        found, names = read_records(folder, NETWORK, options), {name[:2] for name in opened}
        fresh = read_records(folder, NETWORK)
        assert found.visits.equals(fresh.visits)
        assert found.cancelled.equals(fresh.cancelled)
        assert set(found.notes.lines()) >= set(fresh.notes.lines())
        return names

    for day, trip in (0, 0), (0, 2), (1, 2):
        write(day, trip)
    assert (files_read(), files_read()) == ({"00", "02", "12"}, set())
    write(1, 0)
    write(2, 0)
    assert files_read() == {"10", "12", "20"}
    next(options.cache.glob("2026-06-04*")).unlink()
    assert files_read() == {"20"}
    next(folder.glob("00*")).unlink()
    assert files_read() >= {"02", "10", "12", "20"}


def test_messages_that_two_workers_read_give_the_same_visits(tmp_path, monkeypatch):
    for trip, link, after_s in REPORTS:
        report = bus(after_s, f"b{trip}", f"T{trip}", to=link + 1, x=link + 0.5)
        (tmp_path / f"{after_s}.pb").write_bytes(message(after_s, report))
    whole = read_records(tmp_path, NETWORK).visits
    monkeypatch.setattr(feed_files, "FEW_FILES", 0)
    monkeypatch.setattr(feed_files, "JOB_FILES", 3)
    shared = read_records(tmp_path, NETWORK, RecordOptions(pool=Pool(workers=2))).visits
    assert (len(whole), shared.equals(whole)) == (8, True)


def test_days_far_from_the_chosen_dates_are_not_tracked(tmp_path, tracked):
    found = read_records(saved(on_days(6), tmp_path), NETWORK, record_options(dates=["2026-06-02"]))
    assert (len(found.visits), tracked) == (8, [10, 10])
