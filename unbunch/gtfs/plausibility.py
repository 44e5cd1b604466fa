"""Finds what is well formed and yet hard to believe: far-off stops, and unlikely running times."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from zoneinfo import ZoneInfo

from unbunch.gtfs.notes import FeedNotes
from unbunch.network.distances import between_m
from unbunch.network.model import Network, Stop, Timing

FAR_M = 100_000.0
IMPOSSIBLE_M_S = 500 / 3.6
"""A link of over `FAR_M` at this speed, or any of over `LONGEST_LINK_M`, has a stop misplaced."""
LONGEST_LINK_M = 3_000_000.0
FAST_BUS_M_S = 150 / 3.6
FAST_TRAIN_M_S = 400 / 3.6
ROUNDING_S = 60.0
"""Timetables are often given to the minute."""
LONG_LINK_S = 2 * 3600
CRAWL_M_S = 10 / 3.6
MOST_SUN_HOURS = 4.5
"""Between a zone's clock and the sun. Western China has about 3."""

TOO_FAST = "trips kept that run implausibly fast; check their times and their stops' positions"
TOO_SLOW = f"trips kept that take over {LONG_LINK_S // 3600} hours to leave the next stop"
NO_LENGTH = "trips kept whose stops all have one position"


def misplaced_stop(
    stops: Sequence[Stop], distance_m: Sequence[float], timing: Timing
) -> tuple[int, str] | None:
    """The position of a stop that no vehicle could reach in time, and why."""
    for a, b in pairwise(range(len(stops))):
        link_m, link_s = distance_m[b] - distance_m[a], timing.arrival_s[b] - timing.departure_s[a]
        if link_m > min(max(FAR_M, IMPOSSIBLE_M_S * link_s), LONGEST_LINK_M):
            lat, lon = (median(s.lat_lon[axis] for s in stops) for axis in (0, 1))
            middle = Stop("", "", lat, lon)
            near, far = sorted((a, b), key=lambda position: between_m(stops[position], middle))
            stop = stops[far]
            return far, (
                f"stop_id {stop.id!r} at {stop.lat}, {stop.lon} is {link_m / 1000:,.0f} km from "
                f"stop {stops[near].id!r}, too far for the timetable: check stop_lat and stop_lon"
            )
    return None


def doubts(distance_m: Sequence[float], timing: Timing, bus: bool) -> Iterator[tuple[str, int]]:
    """Each kind of doubt about a trip, with the first position that raises it."""
    fast_m_s = FAST_BUS_M_S if bus else FAST_TRAIN_M_S
    ahead_m, found = 0.0, dict[str, int]()
    for a, b in pairwise(range(len(distance_m))):
        link_m = distance_m[b] - distance_m[a]
        link_s = timing.departure_s[b] - timing.departure_s[a]
        # Carried from link to link, since several stops in a row may share one minute.
        ahead_m = max(ahead_m + link_m - fast_m_s * link_s, 0.0)
        if ahead_m > fast_m_s * ROUNDING_S:
            found.setdefault(TOO_FAST, b)
        if link_s > max(LONG_LINK_S, link_m / CRAWL_M_S):
            found.setdefault(TOO_SLOW, b)
    if not distance_m[-1]:
        found[NO_LENGTH] = 0
    yield from found.items()


def note_far_from_zone(network: Network, notes: FeedNotes) -> None:
    """As when every longitude has lost its sign, which leaves all distances as they were."""
    if "/" not in network.timezone or network.timezone.startswith("Etc/"):
        return  # UTC and its like are of no place.
    offset = datetime(2026, 1, 1, tzinfo=ZoneInfo(network.timezone)).utcoffset() or timedelta()
    lon = median(stop.lat_lon[1] for stop in network.stops)
    if abs((lon / 15 - offset / timedelta(hours=1) + 12) % 24 - 12) > MOST_SUN_HOURS:
        notes.add(
            f"the stops lie near longitude {lon:.1f}, far from {network.timezone}: check stop_lon "
            "in stops.txt, and agency_timezone in agency.txt",
            "stops.txt",
        )
