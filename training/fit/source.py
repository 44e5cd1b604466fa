"""The network that `fit` and `retime` start from: their options for it, and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import typer

from training.fit.folder import NetworkOrigin, read_fit
from training.option_groups import Machines
from training.visit_calibration.calibration import calibrate_network
from training.visit_calibration.check import DayCheck
from training.visit_calibration.cli import print_calibration
from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.gtfs.options import Strict
from unbunch.gtfs.summary import summarise
from unbunch.network.built_in import BUILT_IN
from unbunch.network.calendar import DATE_FORMATS, calendars_on, service_span
from unbunch.network.carry_over import carry_over
from unbunch.network.checks import check_network
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.visits import options as recorded
from unbunch.visits.compliance import measure_compliance
from unbunch.visits.journal import served_network
from unbunch.visits.records import Records, read_records

OF_VISITS = ("dates", "exclude_dates", "column", "stop_averages", "local_times", "simulation")


@dataclass(frozen=True)
class Source:
    """A timetable and its records, or else an earlier run's folder."""

    timetable: Annotated[
        str | None,
        typer.Argument(metavar="GTFS", help="A GTFS feed, a network file or a scenario."),
    ] = None
    earlier: Annotated[
        Path | None,
        typer.Option(
            "--from", help="A folder from fit or retime, in place of the feed and visits."
        ),
    ] = None
    visits: Annotated[
        str | None, typer.Option(help=f"To calibrate on: {recorded.RECORDS_HELP}")
    ] = None
    dates: recorded.Dates = None
    exclude_dates: recorded.ExcludedDates = None
    column: recorded.Columns = None
    stop_averages: recorded.Averages = None
    local_times: recorded.LocalTimes = False
    simulation: recorded.Simulation = None
    route: recorded.Routes = None
    date: Annotated[
        datetime | None,
        typer.Option(
            formats=DATE_FORMATS,
            help="The timetable to simulate. Default: the busiest weekday.",
        ),
    ] = None
    boardings: Annotated[
        list[str] | None,
        typer.Option(help="A day's, where there are no counts: N in all, or ROUTE=N."),
    ] = None
    strict: Strict = False

    @property
    def feed(self) -> Path | None:
        """The GTFS feed, if it is one."""
        name = self.timetable
        if not name or name in BUILT_IN or Path(name).suffix.lower() == ".json":
            return None
        return Path(name)

    def open(self) -> tuple[Network, NetworkOrigin]:
        """For a GTFS feed, it prints what was imported and repaired."""
        self._refuse_contradictions()
        if self.earlier:
            return read_fit(self.earlier)
        if self.feed:
            network, notes = import_gtfs_with_notes(self.feed, self.route or (), self.strict)
            today = datetime.now(ZoneInfo(network.timezone)).date()
            typer.echo(summarise(network, notes, today) + "\n")
        elif not self.timetable:
            raise NetworkError("give a GTFS feed or a network, or an earlier fit with --from")
        elif self.route:
            raise NetworkError("--route chooses among a GTFS feed's routes, and this is a network")
        else:
            network = load_network(self.timetable)
        network = on_date(network, self.date.date()) if self.date else network
        return network, NetworkOrigin(network.holding, bool(self.boardings))

    def calibrate(
        self, network: Network, origin: NetworkOrigin, machines: Machines
    ) -> tuple[Network, NetworkOrigin, list[DayCheck]]:
        """On the visits and the boardings, as far as there are any. It prints what it found."""
        given = network
        if self.visits:
            network = served_network(self.visits, given, self.simulation)
        records, checks, stored = self._records(network, machines), [], network is not given
        if self.boardings:
            # Visits show which routes are counted. Run times are then fitted net of the new dwell.
            counted = (
                calibrate_network(network, records, keep_riders=True).network
                if records
                else network
            )
            network = with_boardings(counted, self.boardings)
        if records:
            calibrated = calibrate_network(network, records, keep_riders=bool(self.boardings))
            network, checks = calibrated.network, calibrated.checks
            origin = replace(
                with_compliance(replace(origin, facts=calibrated.facts()), records),
                cautions=calibrated.cautions,
                days=len(calibrated.dates),
                hours=calibrated.hours,
            )
        print_calibration(origin.facts, origin.cautions)
        return carry_over(given, network).network if stored else network, origin, checks

    def _records(self, network: Network, machines: Machines) -> Records | None:
        if not self.visits:
            return None
        given = {name: getattr(self, name) for name in OF_VISITS}
        return read_records(
            self.visits, network, recorded.record_options(**given, **vars(machines))
        )

    def _refuse_contradictions(self) -> None:
        given = {
            name: "GTFS" if name == "timetable" else "--" + name.replace("_", "-")
            for name, value in vars(self).items()
            if value and name != "earlier"
        }
        if self.earlier and given:
            raise NetworkError(
                "--from takes the earlier fit's network as it is: leave out "
                + " and ".join(given.values())
            )
        if not self.visits and (flags := [given[name] for name in OF_VISITS if name in given]):
            raise FeedError(f"{flags[0]} is about --visits, and there are none")


def with_compliance(origin: NetworkOrigin, records: Records) -> NetworkOrigin:
    """Where the records have holds that were issued."""
    measured = measure_compliance(records.visits).overall
    if not measured.holds:
        return origin
    checked = f"{measured.checked:,} of {measured.holds:,} holds could be checked"
    if measured.share is None:
        return replace(origin, facts=origin.facts | {"Compliance": f"unknown: only {checked}"})
    fact = (
        f"{measured.share:.0%}, between {measured.low:.0%} and {measured.high:.0%} ({checked}). "
        "The simulated drivers follow that share, unless --compliance is given"
    )
    facts = origin.facts | {"Compliance": fact}
    return replace(origin, facts=facts, compliance=round(measured.share, 2))


def on_date(network: Network, day: date) -> Network:
    if not calendars_on(network, day):
        first, last = service_span(network)
        raise NetworkError(f"nothing runs on {day}: the calendar is from {first} to {last}")
    if network.study:
        return replace(network, study=replace(network.study, service_date=day))
    return replace(network, service_date=day)


def with_boardings(network: Network, given: Sequence[str]) -> Network:
    """Each is `ROUTE=N`, or `N` for all the other routes that have no counts together."""
    timetable, route = (
        prepare_scenario(network).timetable,
        np.array([p.route for p in network.patterns]),
    )
    riders = np.bincount(timetable.pattern, timetable.riders, len(route))
    free = np.array([pattern.demand.source != "counted" for pattern in network.patterns])
    ids, scale = [each.id for each in network.routes], np.ones(len(route))
    for text in sorted(given, key=lambda text: "=" not in text):
        name, _, number = (part.strip() for part in text.rpartition("="))
        if name and name not in ids:
            raise NetworkError(f"--boardings {text!r}: the routes are {', '.join(ids)}")
        chosen = free & (route == ids.index(name)) if name else free
        if not riders[chosen].sum():
            raise NetworkError(
                f"--boardings {text!r}: those riders are counted or given already, or no trip runs"
            )
        scale[chosen], free = _count(text, number) / riders[chosen].sum(), free & ~chosen
    patterns = []
    for pattern, factor in zip(network.patterns, scale.tolist(), strict=True):
        by_hour = tuple(round(factor * each, 3) for each in pattern.demand.riders_per_trip)
        scaled = replace(pattern, demand=replace(pattern.demand, riders_per_trip=by_hour))
        patterns.append(pattern if factor == 1 else scaled)
    network = replace(network, patterns=tuple(patterns))
    check_network(network)
    return network


def _count(text: str, number: str) -> int:
    if not (number.isascii() and number.isdigit() and 0 < float(number) < 1e9):
        raise NetworkError(f"--boardings {text!r} is not of the form 12000 or ROUTE=12000")
    return int(number)
