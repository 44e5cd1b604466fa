"""`campus-a` and `campus-b`: loops with fixed fleets, in the style of arXiv:2608.10207."""

from dataclasses import dataclass, replace
from datetime import date

from unbunch.network.built_in.grid import Grid, GridLine, Point, build_network, junctions
from unbunch.network.built_in.places import PLACES
from unbunch.network.model import Frequency, Network, Operations, Study, Surge, Trip

STUDY = Study(date(2026, 3, 3), start_s=8 * 3600.0, horizon_s=18_000.0)
SERVICE_S = 14_400.0
SURGES = {"education": (3600.0, 3000.0, 600.0), "station": (1200.0, 300.0, 180.0)}
"""How often, when and for how long: classes change at ten to the hour, and trains come in."""
OPERATIONS = Operations(
    door_s=4.0,
    board_s=3.0,
    alight_s=2.0,
    min_dwell_s=6.0,
    run_cv=0.25,
    run_correlation=0.3,
    dispatch_sd_s=20.0,
    missed_trip_share=0.0,
    transfer_share=0.0,
)


@dataclass(frozen=True)
class Campus:
    corner: Point
    """The loop is the rectangle from the origin to here."""
    block_m: float
    buses: int
    riders_per_lap: float
    stops: str
    """In order: a kind of place, and which of its descriptions."""


CAMPUSES = {
    "campus-a": Campus(
        (5, 3),
        380.0,
        buses=5,
        riders_per_lap=85.0,
        stops="parking/0 leisure/0 street/0 housing/0 housing/1 shopping/0 station/0 education/0 "
        "work/0 education/1 health/0 street/1 education/2 housing/2 leisure/1 work/1",
    ),
    "campus-b": Campus(
        (4, 3),
        340.0,
        buses=4,
        riders_per_lap=75.0,
        stops="street/2 housing/3 leisure/2 education/3 shopping/1 work/2 station/1 street/3 "
        "parking/1 health/1 education/4 leisure/3 housing/4 shopping/2",
    ),
}


def build_campus(name: str) -> Network:
    campus = CAMPUSES[name]
    x, y = campus.corner
    corners = [(0, 0), (x, 0), (x, y), (0, y), (0, 0)]
    kinds, numbers = zip(*(stop.split("/") for stop in campus.stops.split()), strict=True)
    place_at = dict(zip(junctions(corners)[:-1], (PLACES[kind] for kind in kinds), strict=True))
    grid = Grid(
        block_m=campus.block_m,
        speed_mps=6.0,
        boarding=lambda point: place_at[point].boarding,
        alighting=lambda point: place_at[point].alighting,
        ride_m=3000.0,
        capacity=80,
        layover_s=0.0,
    )
    loop = GridLine("loop", 0, corners, (), (campus.riders_per_lap,))
    network = build_network(name, grid, [loop], OPERATIONS, STUDY)

    described = (PLACES[kind].stops[int(n)] for kind, n in zip(kinds, numbers, strict=True))
    stops = tuple(
        replace(stop, id=f"{name[-1]}{position + 1}", name=title, description=description)
        for position, (stop, (title, description)) in enumerate(
            zip(network.stops, described, strict=True)
        )
    )
    surges = tuple(
        Surge(position, PLACES[kind].surge_share, *SURGES[kind])
        for position, kind in enumerate(kinds)
        if kind in SURGES
    )
    (pattern,) = network.patterns
    headway_s = -(-network.timings[0].arrival_s[-1] // campus.buses)
    laps = Frequency(STUDY.start_s, STUDY.start_s + SERVICE_S, headway_s)
    return replace(
        network,
        stops=stops,
        patterns=(replace(pattern, demand=replace(pattern.demand, surges=surges)),),
        trips=(Trip("lap", 0, 0, 0, 0.0, frequencies=(laps,)),),
    )
