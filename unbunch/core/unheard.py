"""Allows for buses that may be running though they do not report.

A trip that is due and has not been heard from is either missing or silent. Where nearly all of a
line's recent trips report, it is taken to be missing, and leaves a real gap. Where many do not, as
with a partly equipped fleet or just after a start or an outage, it is taken to keep its place in
the timetable.
"""

from typing import NamedTuple

from unbunch.core.forecast import (
    able_from_s,
    begins_s,
    due_s,
    is_finished,
    is_silent,
    told_s,
    told_start_s,
)
from unbunch.core.kernel import clip, kernel
from unbunch.core.tables import FORGET_S, GHOST_S, NEVER, NONE, Fleet, Run

MISSING_SHARE = 0.1
"""Up to this share of unheard trips is put down to trips that did not run."""
SILENT_SHARE = 0.3
"""From this share on, an unheard trip is surely running."""
BLIND_SHARE = 0.45
"""With this share unheard, any gap may hide a bus, and only LEAST_TRUST of a hold is given."""
LEAST_TRUST = 0.2
NEAR = 1.5
"""Within this many headways, a run would be the leader or the follower."""


class Unheard(NamedTuple):
    """The nearest unheard runs on each side of a bus. NEVER where there is none."""

    running: float
    """The chance that such a run is running all the same."""
    share: float
    """Of the line's other recent runs, those that are unheard."""
    ahead_s: float
    behind_s: float
    headway_s: float
    """Their line's usual headway."""


@kernel
def find_unheard(
    fleet: Fleet, own: int, platform: int, scheduled_s: float, at_s: float, now_s: float
) -> Unheard:
    """For run `own`, which is scheduled at the platform at `scheduled_s` and is there at `at_s`.

    A run that was never seen is put where it gives the least reason to hold: on time if it
    follows a late `own`, and otherwise at its scheduled distance.
    """
    visits, heard, unheard = fleet.visits, 0, 0
    without_radio, late_s = False, max(at_s - scheduled_s, 0.0)
    ahead_s = behind_s = headway_s = NEVER
    for entry in range(fleet.platforms[platform].first_stop, fleet.platforms[platform].end_stop):
        position = fleet.platform_stops[entry].position
        for index in fleet.listed[fleet.platform_stops[entry].pattern]:
            run = fleet.runs[index]
            visit, recent = run.first_visit + position, run.start_s > now_s - FORGET_S
            if index == own or run.withdrawn or (run.diverted and visits.skipped[visit]):
                continue
            if run.position == NONE:
                if now_s <= told_start_s(fleet, run):  # Most are, and need no forecast.
                    continue
                start_s = due_s(fleet, run, now_s)
                if now_s <= start_s or now_s > visits.scheduled_s[visit] + FORGET_S:
                    continue
                if run.circling and _laps_behind(fleet, run):
                    continue
                unheard += recent and now_s > start_s + GHOST_S
                offset_s = (
                    visits.scheduled_s[visit] + (start_s - begins_s(fleet, run)) - scheduled_s
                )
                if abs(offset_s) < NEAR * visits.mean_headway_s[visit] and run.previous != NONE:
                    before = fleet.runs[run.previous]  # Its bus was not heard on that trip either.
                    ended_s = visits.scheduled_s[before.first_visit + before.last_position]
                    lately = ended_s > now_s - FORGET_S and not before.withdrawn
                    without_radio |= before.position == NONE and lately
                if offset_s >= 0:
                    offset_s = max(offset_s - late_s, 0.0)
            elif run.closed or is_finished(run):
                heard += recent
                continue
            elif not is_silent(fleet, run, now_s):
                heard += 1
                continue
            elif run.reported_s < now_s - FORGET_S:
                continue
            else:
                unheard += 1
                if run.position >= position:
                    continue
                left_s = visits.left_s[run.first_visit + run.position]
                able_s = able_from_s(fleet, run, run.position, left_s, position)
                offset_s = max(able_s, told_s(fleet, run, position)) - at_s
                # Radios fail in mid-trip far more often than buses do.
                without_radio |= abs(offset_s) < NEAR * visits.mean_headway_s[visit]
            headway_s = visits.mean_headway_s[visit]
            if offset_s < 0:
                ahead_s = min(ahead_s, -offset_s)
            else:
                behind_s = min(behind_s, offset_s)
    others = max(unheard - 1, 0)  # The run in question is no evidence about itself.
    likely = (others + 0.5) / (heard + others + 1.0)
    running = clip((likely - MISSING_SHARE) / (SILENT_SHARE - MISSING_SHARE), 0.0, 1.0)
    weight = fleet.limits[fleet.runs[own].line].unheard_weight
    running, share = 1.0 if without_radio else running, others / (heard + others + 1.0)
    return Unheard(weight * running, weight * share, ahead_s, behind_s, headway_s)


@kernel
def _laps_behind(fleet: Fleet, run: Run) -> bool:
    """Whether a lap's bus is heard on one before the last. Held buses fall that far behind."""
    earlier, laps = run.previous, 1
    while earlier != NONE and fleet.runs[earlier].position == NONE:
        earlier, laps = fleet.runs[earlier].previous, laps + 1
    return laps > 1 and earlier != NONE and not fleet.runs[earlier].closed


@kernel
def trust(unheard: Unheard, assumed: bool) -> float:
    """The share of a hold that the gaps can justify. An `assumed` neighbour halves it."""
    known = clip((BLIND_SHARE - unheard.share) / (BLIND_SHARE - MISSING_SHARE), LEAST_TRUST, 1.0)
    return known * (1.0 - 0.5 * unheard.running) if assumed else known


@kernel
def expected_gap_s(known_s: float, unheard_s: float, unheard: Unheard) -> float:
    """The gap to the next bus on one side, given those to a known bus and to an unheard run."""
    if unheard_s >= known_s or unheard.running == 0:
        return known_s
    if known_s >= FORGET_S:
        return unheard_s if unheard.running >= 0.5 else known_s
    # If that run is missing, each further one has the same chance of running.
    further_s = min(known_s - unheard_s, unheard.headway_s / unheard.running)
    return unheard_s + (1.0 - unheard.running) * further_s
