"""Calibrates a network on recorded visits, and says what was found and how far to trust it."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import date

import numpy as np

from training.visit_calibration.assumed_riders import fit_assumed_riders, with_riders
from training.visit_calibration.check import CV_RANGE, SHARES, DayCheck, check_days, pooled_shares
from training.visit_calibration.dwell import fit_dwell
from training.visit_calibration.fitting import fit_network
from training.visit_calibration.layovers import without_layovers
from training.visit_calibration.matching import joined, record_days
from training.visit_calibration.ridership import with_stop_averages
from training.visit_calibration.timepoints import spread_totals
from unbunch.arrays import Floats
from unbunch.core.network_index import index_network
from unbunch.network.model import Network
from unbunch.scenarios.scenario import simulated_date
from unbunch.visits.notes import ROUNDED, Notes
from unbunch.visits.records import Records

TRIP_TOLERANCE, LEAST_INSIDE = 0.05, 2 / 3


@dataclass(frozen=True)
class Calibrated:
    network: Network
    rider_factors: dict[str, float]
    """By `route_id`, where the assumed riders were lowered."""
    dates: list[date]
    hours: list[int]
    """Those of the service day in which a recorded trip starts."""
    notes: Notes
    holds_s: Floats
    """Our own, which were taken out of the times."""
    odd_links: int
    """Times from stop to stop that ran backwards or were breakdowns."""
    laid_over: int
    """Times to a last stop that had a layover in them."""
    dwell_fitted: bool
    timepoints: bool
    """Whether any line was recorded only at those."""
    checks: list[DayCheck]

    @property
    def inside(self) -> list[bool]:
        return [each for day in self.checks for line in day.lines for each in line.inside]

    @property
    def cautions(self) -> list[str]:
        timely = all(abs(day.trip_error) <= TRIP_TOLERANCE for day in self.checks)
        timely &= all(share.alike for share in pooled_shares(self.checks).values())
        like = timely and self.inside and np.mean(self.inside) >= LEAST_INSIDE
        unlike = f"The simulator is not shown to be like your records: {self._check()}."
        return [ROUNDED] * (ROUNDED in self.notes.remarks) + [unlike] * (not like)

    def facts(self) -> dict[str, str]:
        """In words, by subject."""
        network, operations = self.network, self.network.operations
        notes = {"Records": " ".join(line for line in self.notes.details() if line != ROUNDED)}
        if len(self.holds_s):
            notes["Holds"] = (
                f"{len(self.holds_s):,} that were made on our advice, of {self.holds_s.mean():.0f} "
                "s on average, were taken out of the dwells and run times"
            )
        patterns = network.patterns
        timed = sum(pattern.running is not None for pattern in patterns)
        counted = sum(pattern.demand.source == "counted" for pattern in patterns)
        lowered = " and ".join(f"{f:.0%} of it on route {r}" for r, f in self.rider_factors.items())
        weekend = simulated_date(network).weekday() > 4
        unlike = all((day.weekday() > 4) != weekend for day in self.dates)
        return {
            "Read": f"{self.notes.read:,} visits, and used {len(self.dates)} service dates"
            + ", none of them of the simulated day's kind (weekday or weekend)" * unlike
            + ". Where only timepoints are recorded, the times and riders between are estimates"
            * self.timepoints,
            "Visits dropped": self.notes.causes,
            **{subject: text for subject, text in notes.items() if text},
            "Link times dropped": f"{self.odd_links:,} that ran backwards or were breakdowns"
            + f", and {self.laid_over:,} to a last stop that took in part of a layover"
            * bool(self.laid_over),
            "Run times": f"fitted for {timed} of {len(patterns)} stop patterns. A link varies by "
            f"{operations.run_cv:.0%}, with a correlation of {operations.run_correlation:g} from "
            f"link to link and {operations.traffic_share:g} from bus to bus",
            "Riders": f"counted on {counted} of {len(patterns)} stop patterns"
            + ". The others keep their demand" * (counted < len(patterns))
            + f", but for {lowered}, with which buses bunch as recorded" * bool(lowered),
            "Dwell": operations.dwell_in_words() + ", as assumed" * (not self.dwell_fitted),
            "Capacity": " or ".join(map(str, sorted({route.capacity for route in network.routes})))
            + " riders a bus",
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
        if len(self.holds_s) and not self.inside:
            return (
                f"{where}, mean trip time less holds is within {worst:.1%}. Headway CV and "
                "punctuality can be checked only on days without holds"
            )
        shares = [
            f"{SHARES[key]} are {share.simulated:.0%} (recorded: {share.observed:.0%})"
            for key, share in pooled_shares(self.checks).items()
        ]
        return (
            f"{where}, mean trip time is within {worst:.1%}, and headway CV is in the range of "
            f"{CV_RANGE[1] - CV_RANGE[0]:.0%} of simulated days in {sum(self.inside)} of "
            f"{len(self.inside)} checks" + f". Simulated {' and '.join(shares)}" * bool(shares)
        )


def calibrate_network(network: Network, records: Records, keep_riders: bool = False) -> Calibrated:
    """The records must have been read against this network, or one with the same timetable.

    With `keep_riders`, a demand that is not counted stays as it is, whatever the headways say.
    """
    notes = deepcopy(records.notes)
    if records.averages is not None:
        network = with_stop_averages(network, records.averages)
    days = without_layovers(record_days(index_network(network), records.visits, notes))
    held_s, fitted = joined(days, "held_s"), fit_network(days)
    if factors := {} if keep_riders else fit_assumed_riders(days, fitted):
        fitted = fit_network(days := with_riders(days, factors))
    return Calibrated(
        network=fitted,
        rider_factors={network.routes[route].id: factor for route, factor in factors.items()},
        dates=[day.scenario.timetable.day for day in days],
        hours=sorted(
            {int(s // 3600) for day in days for s in day.scenario.timetable.start_s[day.has_record]}
        ),
        notes=notes,
        holds_s=held_s[held_s > 0],
        odd_links=int(joined(days, "odd").sum()),
        laid_over=int(joined(days, "laid_over").sum()),
        dwell_fitted=fit_dwell(network.operations, spread_totals(days)) is not network.operations,
        timepoints=any(day.between.any() for day in days),
        checks=check_days(days),
    )
