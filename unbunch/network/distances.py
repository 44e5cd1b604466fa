"""Measures the distances between stops."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import asin, cos, dist, radians, sin

from unbunch.network.model import Stop

EARTH_RADIUS_M = 6_371_000.0
TYPICAL_SPEED_M_S = 4.5
"""Stops included. With no coordinates, distances are running times at this speed."""


def point_m(stop: Stop) -> tuple[float, float, float]:
    """From the centre of the earth, so that the date line is no special case."""
    lat, lon = map(radians, stop.lat_lon)
    across_m = EARTH_RADIUS_M * cos(lat)
    return across_m * cos(lon), across_m * sin(lon), EARTH_RADIUS_M * sin(lat)


def between_m(a: Stop, b: Stop) -> float:
    """As the crow flies."""
    chord = dist(point_m(a), point_m(b)) / (2 * EARTH_RADIUS_M)
    return 2 * EARTH_RADIUS_M * asin(min(chord, 1.0))


def distances_m(stops: Sequence[Stop]) -> tuple[float, ...]:
    """From the first stop, in straight lines: GTFS does not say what unit its own are in."""
    links_m = (between_m(a, b) for a, b in pairwise(stops))
    return tuple(round(total_m, 1) for total_m in accumulate(links_m, initial=0.0))
