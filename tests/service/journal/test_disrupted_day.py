"""A disrupted day's commands through restarts, on two replicas, in the export and a diagnosis."""

import asyncio
import csv
import logging
from dataclasses import replace

import pytest

from service import snapshots
from service.journal.opening import open_journal
from service.monitoring.logs import JsonLines
from tests import networks
from tests.networks import DAY, EIGHT
from tests.reports import report
from unbunch import Command
from unbunch.cli import main
from unbunch.diagnosis.scheduled import Timetables
from unbunch.diagnosis.service import rebuild_service
from unbunch.visits.records import read_records

NOTE = '=HYPERLINK("x"), <b>\nnext line'
COMMANDS = {
    40: Command("close_stops", stop_ids=["S8", "S9"], note=NOTE, until=EIGHT + 1800),
    60: Command("short_turn", vehicle_id="bus2", stop_id="S6"),
    70: Command("hold_vehicle", vehicle_id="bus1", hold_s=200),
    80: Command("remove_vehicle", vehicle_id="bus0"),
    90: Command("assign_vehicle", vehicle_id="spare", trip_id="U3"),
    95: Command("pause", route_id="R", direction_id=1, until=EIGHT + 1500),
    100: Command("hold_vehicle", vehicle_id="bus2", hold_s=300),
}
"""By the number of events before each."""


def play(services, events, first, end):
    """The services take turns. Gives all their answers."""
    answers = []
    for n in range(first, end):
        if n in COMMANDS:
            services[(n + 1) % len(services)].command(COMMANDS[n], None, "Ann")
        answers += services[n % len(services)].handle([events[n]], None)
    return answers


def picture(service):
    fleet = service.view(None)
    view = fleet.view()
    advice = {id_: (view.bus(id_), view.predictions(id_)) for id_ in view.vehicle_ids()}
    return fleet.commands.standing(), view.uncovered(), view.diverted(), advice


@pytest.fixture
def unbroken(start, network):
    return start(network=network, clock="events").service


@pytest.mark.parametrize("saved_at", [0, 75, 101])
def test_they_outlast_a_restart(start, unbroken, network, events, tmp_path, saved_at):
    def service():
        return start(
            network=network, clock="events", journal=open_journal(str(tmp_path / "j"))
        ).service

    first = service()
    play([first], events, 0, saved_at)
    asyncio.run(snapshots.save(first.fleet_store))
    play([first], events, saved_at, 101)
    first.fleet_store.journal.close()
    again = service()
    play([unbroken], events, 0, 101)
    assert len(picture(again)[0]) >= 5
    assert picture(again) == picture(unbroken)
    assert play([again], events, 101, 300) == play([unbroken], events, 101, 300)
    assert picture(again) == picture(unbroken)


def test_they_mean_the_same_under_another_timetable(start, network, events, tmp_path):
    def seen(served):
        service = start(
            network=served, clock="events", journal=open_journal(str(tmp_path / "j"))
        ).service
        if served is network:
            play([service], events, 0, 101)
            asyncio.run(snapshots.save(service.fleet_store))
        view = service.view(None).view()
        service.fleet_store.journal.close()
        skipped = {run.trip.id: run.skipped[-2:] for run in view.diverted()}
        return (
            [start.run.trip.id for start in view.uncovered()],
            skipped["T5"],
            view.bus("bus2").leaves_s,
        )

    assert seen(network) == seen(replace(network, name="next week"))


def test_replicas_that_take_turns_agree_with_one_service(start, unbroken, redis, network, events):
    replicas = [
        start(network=network, clock="events", journal=open_journal(redis.url)).service
        for _ in range(2)
    ]
    assert play(replicas, events, 0, 200) == play([unbroken], events, 0, 200)
    for each in replicas:
        asyncio.run(each.catch_up())
        assert picture(each) == picture(unbroken)


def test_a_command_is_exported_whole_and_its_note_stays_text(start, tmp_path, caplog):
    http = start(
        network=networks.line_network(), clock="events", journal=open_journal(str(tmp_path / "j"))
    )
    with caplog.at_level(logging.INFO):
        (standing,) = http.service.command(COMMANDS[40], None, "Ann")
    assert standing == COMMANDS[40]
    assert "\n" not in JsonLines().format(caplog.records[-1])
    with pytest.raises(SystemExit, match="0"):
        main(["journal", "commands", f"--state={tmp_path / 'j'}", f"--out={tmp_path / 'c.csv'}"])
    with (tmp_path / "c.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    shown = row["by"], row["stop_ids"], row["note"], row["until"]
    assert shown == ("Ann", "S8;S9", f"'{NOTE}", "2026-06-02T08:30:00+00:00")


def test_a_diagnosis_takes_no_closed_stop_for_a_missed_bus(start, tmp_path):
    """S5 and S6 are closed while T3 and T4 pass, and S6 for T5 too. The feed has T8 skip S2."""
    network, path = networks.line_network(stops=10), tmp_path / "j"
    service = start(network=network, clock="events", journal=open_journal(str(path))).service
    by_feed = Command("close_stops", None, "T8", DAY, source="trip_updates", stop_ids=["S2"])
    commands = {
        (3, 1): Command("close_stops", stop_ids=["S5", "S6"], until=EIGHT + 1950),
        (5, 7): Command("open_stops", stop_ids=["S5"]),
        (7, 0): replace(by_feed, stop_sequences=(3,)),
    }
    closed = {(3, 5), (3, 6), (4, 5), (4, 6), (5, 6), (8, 2)}
    visits = [(trip, at) for trip in range(12) for at in range(10)]
    for visit in sorted(visits, key=lambda visit: report(*visit).time):
        if visit not in closed | {(10, 6)}:
            service.handle([report(*visit, type="departure")], None)
        if visit in commands:
            service.command(commands[visit], None, None)
    (route,) = rebuild_service(read_records(path, network), Timetables(network))
    assert set(route.visits.filter("closed").select("trip", "position").rows()) == closed
    assert not route.visits["missed"].any()
