"""From a file of stop visits to a fitted network, with an account of how that went."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from training.history.check import RANGE, DayCheck, check_days
from training.history.fitting import fit_network
from training.history.matching import record_days
from training.history.running import fit_dwell, link_times_s
from unbunch.core.network_index import index_network
from unbunch.network.model import Network
from unbunch.scenarios.scenario import simulated_date
from unbunch.visits.reader import read_visits

TRIP_TOLERANCE, LEAST_INSIDE = 0.05, 2 / 3


@dataclass(frozen=True)
class Calibrated:
    network: Network
    dates: list[date]
    visits: int
    dropped: Counter[str]
    """Visits, by cause."""
    odd_links: int
    """Times from stop to stop that ran backwards or were breakdowns."""
    dwell_fitted: bool
    checks: list[DayCheck]

    @property
    def inside(self) -> list[bool]:
        return [each for day in self.checks for line in day.lines for each in line.inside]

    @property
    def cautions(self) -> list[str]:
        timely = all(abs(day.trip_error) <= TRIP_TOLERANCE for day in self.checks)
        if timely and self.inside and np.mean(self.inside) >= LEAST_INSIDE:
            return []
        return [f"The simulator is not shown to be like your records: {self._check()}."]

    def facts(self) -> dict[str, str]:
        """In words, by subject."""
        network, operations = self.network, self.network.operations
        dropped = [f"{count:,} ({cause})" for cause, count in self.dropped.most_common()]
        patterns = network.patterns
        timed = sum(pattern.running is not None for pattern in patterns)
        counted = sum(pattern.demand.source == "counted" for pattern in patterns)
        weekend = simulated_date(network).weekday() > 4
        unlike = all((day.weekday() > 4) != weekend for day in self.dates)
        return {
            "Read": f"{self.visits:,} visits, and used {len(self.dates)} service dates"
            + ", none of them of the simulated day's kind (weekday or weekend)" * unlike,
            "Visits dropped": ", ".join(dropped) or "none",
            "Link times dropped": f"{self.odd_links:,} that ran backwards or were breakdowns",
            "Run times": f"fitted for {timed} of {len(patterns)} stop patterns. A link varies by "
            f"{operations.run_cv:.0%}, with a correlation of {operations.run_correlation:g} from "
            f"link to link and {operations.traffic_share:g} from bus to bus",
            "Riders": f"counted on {counted} of {len(patterns)} stop patterns"
            + ". The others keep their demand" * (counted < len(patterns)),
            "Dwell": f"{operations.door_s:g} s, and {operations.board_s:g} s a boarding and "
            f"{operations.alight_s:g} s an alighting rider"
            + ", as assumed"
            * (not self.dwell_fitted),
            "Dispatch": f"{operations.missed_trip_share:.1%} of trips are missed, and a late bus "
            f"turns round in {operations.min_layover_s:g} s",
            "Check": self._check(),
        }

    def _check(self) -> str:
        if not self.checks:
            return "no trip has enough of its stops recorded to check"
        where = "on days left out of the fit"
        if not all(day.left_out for day in self.checks):
            where = "on days that the fit has seen, for want of others (so this flatters it)"
        worst = max(abs(day.trip_error) for day in self.checks)
        return (
            f"{where}, mean trip time is within {worst:.1%}, and headway CV is in the range of "
            f"{RANGE[1] - RANGE[0]:.0%} of simulated days in {sum(self.inside)} of "
            f"{len(self.inside)} checks"
        )


def calibrate_network(network: Network, path: Path, columns: Mapping[str, str]) -> Calibrated:
    visits = read_visits(path, network.timezone, columns)
    days, dropped = record_days(index_network(network), visits, path.name)
    odd = 0
    for day in days:
        same_run = np.diff(day.scenario.timetable.run) == 0
        odd += (same_run & ~np.isnan(np.diff(day.time_s)) & np.isnan(link_times_s(day)[1:])).sum()
    fitted, dates = fit_network(days), [day.scenario.timetable.day for day in days]
    dwell_fitted = fit_dwell(network.operations, days) is not network.operations
    return Calibrated(fitted, dates, len(visits), dropped, int(odd), dwell_fitted, check_days(days))
