"""`city` and `city-calm`: six two-way routes at the scale of the published study.

Routes 1, 2 and 3 share an east-west corridor through the centre, and 4 and 5 a north-south one.
Route 6 crosses the suburbs alone, and every route has long branches to itself.
"""

import math
from dataclasses import replace
from datetime import date

import numpy as np

from unbunch.network.built_in.grid import Grid, GridLine, Point, build_network
from unbunch.network.model import Network, Operations, Study

STUDY = Study(date(2026, 3, 3), start_s=6 * 3600.0, horizon_s=24_000.0, demand_tail_s=600.0)
LAST_DISPATCH_S = 18_000.0

# Corners, headway, riders a trip, and each direction's first departure after the start.
ROUTES: dict[str, tuple[list[Point], float, float, tuple[float, float]]] = {
    "1": ([(2, 20), (40, 20)], 360, 52, (0, 180)),
    "2": ([(6, 32), (14, 32), (14, 20), (26, 20), (26, 8), (29, 8)], 540, 50, (120, 60)),
    "3": ([(9, 8), (16, 8), (16, 20), (28, 20), (28, 30)], 660, 38, (150, 30)),
    "4": ([(20, 3), (20, 37)], 600, 44, (0, 300)),
    "5": ([(11, 14), (20, 14), (20, 26), (31, 26)], 720, 34, (240, 0)),
    "6": ([(10, 10), (10, 28), (18, 28)], 720, 29, (0, 0)),
}
PEAKS = ((0.75, 1.45, 1.3, 0.85, 0.7), (0.7, 1.1, 1.25, 1.05, 0.85))
"""By direction: a factor on riders for each hour from 06:00."""
CENTRES = {(20, 20): 2.0, (10, 20): 1.0, (20, 30): 0.8, (27, 10): 0.7}
"""Places that draw riders, and how strongly."""

DISTURBED = Operations(
    door_s=2.0,
    board_s=3.0,
    alight_s=3.0,
    min_dwell_s=6.0,
    run_cv=0.3,
    run_correlation=0.7,
    traffic_share=0.15,
    dispatch_sd_s=130.0,
    missed_trip_share=0.02,
    transfer_share=0.3,
)
CALM = replace(
    DISTURBED, run_cv=0.08, run_correlation=0.3, dispatch_sd_s=5.0, missed_trip_share=0.0
)


def build_city(name: str, operations: Operations) -> Network:
    local = np.random.default_rng(2026).lognormal(0.0, 0.6, (2, 41, 41))
    grid = Grid(
        block_m=450.0,
        speed_mps=6.0,
        boarding=lambda point: float(local[0][point]) * (1.0 + 0.5 * _activity(point)),
        alighting=lambda point: float(local[1][point]) * (1.0 + 1.5 * _activity(point)),
        ride_m=6000.0,
        capacity=60,
        layover_s=420.0,
    )
    services = []
    for route, (corners, headway_s, riders, offsets_s) in ROUTES.items():
        for direction, peaks in enumerate(PEAKS):
            starts_s = np.arange(offsets_s[direction], LAST_DISPATCH_S + 1, headway_s)
            services.append(
                GridLine(
                    route=route,
                    direction_id=direction,
                    corners=corners[::-1] if direction else corners,
                    starts_s=(STUDY.start_s + starts_s).tolist(),
                    riders_per_trip=tuple(riders * peak for peak in (1.0,) * 6 + peaks),
                )
            )
    return build_network(name, grid, services, operations, STUDY)


def _activity(point: Point) -> float:
    return sum(pull * math.exp(-(math.dist(point, at) ** 2) / 18.0) for at, pull in CENTRES.items())
