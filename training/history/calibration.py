"""From a file of stop visits to a fitted network, with an account of how that went."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from training.history.check import RANGE, DayCheck, check_days
from training.history.fitting import fit_network
from training.history.recording import record_days
from training.history.running import link_times_s
from unbunch.core.chart import chart_network
from unbunch.network.model import Network
from unbunch.visits.reader import read_visits


@dataclass(frozen=True)
class Calibrated:
    network: Network
    days: int
    visits: int
    dropped: Counter[str]
    """Visits, by cause."""
    odd_links: int
    """Times from stop to stop that ran backwards or were breakdowns."""
    checks: list[DayCheck]

    @property
    def inside(self) -> list[bool]:
        return [each for day in self.checks for line in day.lines for each in line.inside]

    def facts(self) -> dict[str, str]:
        """In words, by subject."""
        network, operations = self.network, self.network.operations
        dropped = [f"{count:,} ({cause})" for cause, count in self.dropped.most_common()]
        patterns = network.patterns
        timed = sum(pattern.running is not None for pattern in patterns)
        counted = sum(pattern.demand.source == "counted" for pattern in patterns)
        return {
            "Read": f"{self.visits:,} visits, and used {self.days} service dates",
            "Visits dropped": ", ".join(dropped) or "none",
            "Link times dropped": f"{self.odd_links:,} that ran backwards or were breakdowns",
            "Run times": f"fitted for {timed} of {len(patterns)} stop patterns. A link varies by "
            f"{operations.run_cv:.0%}, with a correlation of {operations.run_correlation:g} from "
            f"link to link and {operations.traffic_share:g} from bus to bus",
            "Riders": f"counted on {counted} of {len(patterns)} stop patterns"
            + ". The others keep their demand" * (counted < len(patterns)),
            "Dwell": f"{operations.door_s:g} s, and {operations.board_s:g} s a boarding and "
            f"{operations.alight_s:g} s an alighting rider" + ", as assumed" * (not counted),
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
    days, dropped = record_days(chart_network(network), visits, path.name)
    odd = 0
    for day in days:
        same_run = np.diff(day.scenario.timetable.run) == 0
        odd += (same_run & ~np.isnan(np.diff(day.time_s)) & np.isnan(link_times_s(day)[1:])).sum()
    return Calibrated(
        fit_network(days), len(days), len(visits), dropped, int(odd), check_days(days)
    )
