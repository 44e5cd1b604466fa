"""Draws the made-up networks, operating rules, stops' roles and days that `general` trains on."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache
from typing import cast

import numpy as np

from training.general.evolution import TrainingDay
from training.simulator.stage import Stage, set_stage, stage_day
from unbunch.arrays import Floats, Singles
from unbunch.core.network_index import ControlStops, OperatingRules, RouteRules
from unbunch.core.tables import NONE, PRIORITIES, Limits
from unbunch.dispatch.limits_file import STREET
from unbunch.embeddings.cache import Cache
from unbunch.embeddings.tags import tags_id
from unbunch.network.built_in.grid import Grid, GridLine, Point, build_network, junctions
from unbunch.network.built_in.places import PLACES
from unbunch.network.model import Break, Duty, Holding, Network, Operations, Running, Study
from unbunch.scenarios.day import TRAINING_SEEDS, draw_day
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, prepare_scenario

START_S = 6 * 3600.0
SPAN = 100
"""Junctions lie within this many blocks of the origin."""
SHAPES = {
    **{"line": 0.16, "long line": 0.22, "short turns": 0.14},
    **{"branch": 0.1, "loop": 0.06, "corridor": 0.32},
}
STRAINED_SHARE = 0.3
"""Of networks: busy, noisy, short of buses and of running time, as those that bunch worst are."""
SHUT_SHARE = 0.15
"""Of days: riders cannot board a bus that is being held."""
MISLABELLED = 1 / 3
"""The link from a stop's riders to its role is of our making, so this share get one at random."""


def draw_network(seed: int, shape: str | None = None) -> Network:
    """One of the SHAPES. A long line has close stops, and a corridor has several routes."""
    random = np.random.default_rng([seed, 1])
    shape = shape or str(random.choice(list(SHAPES), p=list(SHAPES.values())))
    paths = _draw_paths(shape, random)
    shortest_s, longest_s = {"corridor": (300, 750), "long line": (180, 500)}.get(shape, (180, 750))
    headway_s = _spread(random, shortest_s, longest_s)
    if random.random() < 0.06:
        headway_s = random.uniform(750, 1300)
    service_s = float(np.clip(24 * headway_s, 9000, 12_600))
    capacity = int(random.integers(50, 91))
    crowding = _spread(random, 0.05, 0.3) if random.random() < 0.15 else _spread(random, 0.3, 1.4)
    if strained := random.random() < STRAINED_SHARE:
        crowding = random.uniform(0.7, 1.4)
    peaks = tuple(random.lognormal(0.0, 0.25, 11).tolist())
    two_way = shape != "loop" and random.random() < (0.45 if shape == "corridor" else 0.8)
    block_m, speed_mps = random.uniform(230, 520), random.uniform(4.5, 8.0)
    if len(junctions(paths[0])) > 45:
        block_m = random.uniform(150, 300)

    services = []
    for direction in range(1 + two_way):
        starts_s = _draw_starts(shape, len(paths), headway_s, service_s, random)
        for number, corners in enumerate(paths):
            riders = capacity * crowding * random.uniform(0.8, 1.2)
            riders *= 1.3 if block_m < 230 else 1.0
            services.append(
                GridLine(
                    route=str(number) if shape == "corridor" else "0",
                    direction_id=direction,
                    corners=corners[::-1] if direction else corners,
                    starts_s=(START_S + starts_s[number]).round().tolist(),
                    riders_per_trip=tuple(riders * peak for peak in peaks),
                )
            )
    local = random.lognormal(0.0, random.uniform(0.3, 1.0), (2, 2 * SPAN, 2 * SPAN))
    along = np.linspace(-SPAN, SPAN, 2 * SPAN)
    for pull in local:
        centre, width = random.uniform(-10, 25), random.uniform(3, 10)
        pull *= 1.0 + random.uniform(0, 4) * np.exp(-(((along - centre) / width) ** 2))[:, None]
    grid = Grid(
        block_m=block_m,
        speed_mps=speed_mps,
        boarding=lambda point: float(local[0, point[0] + SPAN, point[1] + SPAN]),
        alighting=lambda point: float(local[1, point[0] + SPAN, point[1] + SPAN]),
        ride_m=block_m * _spread(random, 5, 25),
        capacity=capacity,
        layover_s=random.uniform(120, 420 if strained else 840),
    )
    blocks = max(np.abs(np.diff(corners, axis=0)).sum() for corners in paths)
    horizon_s = service_s + 2700.0 + float(blocks) * (1.5 * block_m / speed_mps + 40.0)
    study = Study(date(2026, 3, 3), START_S, horizon_s, demand_tail_s=600.0)
    network = build_network(
        f"drawn-{seed}", grid, services, _draw_operations(strained, random), study
    )
    if strained or random.random() < 0.45:
        factor = random.uniform(1.03, 1.22) if strained else random.uniform(0.82, 1.12)
        network = _off_timetable(network, factor * block_m / speed_mps, random)
    if shape != "loop" and random.random() < 0.15:
        network = replace(network, trips=tuple(replace(t, block_id=None) for t in network.trips))
    elif random.random() < 0.1:
        network = with_duties(network, random)
    if random.random() < 0.15:
        chosen = random.random(len(network.stops)) < random.uniform(0.15, 0.5)
        control = {*np.flatnonzero(chosen).tolist(), *(p.stops[0] for p in network.patterns)}
        network = replace(network, holding=Holding(control_stops=tuple(sorted(control))))
    return network


def draw_rules(seed: int, priority: int | None = None) -> OperatingRules:
    """None, the `street` rules, or others at every stop, at timepoints or at terminals only."""
    random = np.random.default_rng([seed, 3])
    kinds = {"none": 0.27, "street": 0.36, "all": 0.07, "timepoints": 0.2, "terminals": 0.1}
    kind = random.choice(list(kinds), p=list(kinds.values()))
    rules = STREET.defaults if kind == "street" else RouteRules()
    if kind not in ("none", "street"):
        limits = Limits(
            min_hold_s=float(random.choice([0, 15, 30, 45], p=[0.2, 0.2, 0.45, 0.15])),
            max_hold_s=float(round(_spread(random, 60, 150 if kind == "all" else 300))),
            max_terminal_hold_s=float(round(random.uniform(120, 300))),
            max_early_departure_s=float(random.choice([0, 60, 120, 180], p=[0.4, 0.15, 0.35, 0.1])),
            min_break_s=float(random.choice([0, 120, 180, 300], p=[0.2, 0.25, 0.35, 0.2])),
            max_trip_hold_s=float(random.choice([300, 600, 900], p=[0.2, 0.6, 0.2])),
        )
        rules = RouteRules(limits, cast(ControlStops, str(kind)))
    drawn = int(random.choice(len(PRIORITIES), p=[0.3, 0.45, 0.25]))
    limits = replace(rules.limits, priority=drawn if priority is None else priority)
    if random.random() < 0.25:
        limits = replace(limits, on_time_from_s=-60.0, on_time_until_s=300.0)
    if random.random() < 0.7:  # A drawn day is so short that most trips are near a block's end.
        limits = replace(limits, max_relief_lateness_s=NONE)
    return OperatingRules(defaults=replace(rules, limits=limits))


def draw_conditions(seed: int) -> Conditions:
    """Always drained, so that the actor cannot learn to gain by making the last buses late."""
    random = np.random.default_rng([seed, 2])
    feeds = [("ready",), ("departure",), ("arrival",), EVENT_TYPES]
    conditions = Conditions(
        demand=_spread(random, 0.15, 0.7) if random.random() < 0.1 else _spread(random, 0.7, 1.35),
        drained=True,
        events=feeds[random.choice(len(feeds), p=[0.55, 0.13, 0.03, 0.29])],  # type: ignore[arg-type]
        loads=bool(random.random() < 0.75),
    )
    if random.random() < 0.3:
        conditions = replace(conditions, compliance=random.uniform(0.4, 1.0))
    if random.random() < 0.15:
        conditions = replace(conditions, reporting=random.uniform(0.25, 0.95))
    if random.random() < 0.12:
        late = "departure" in conditions.events
        conditions = replace(
            conditions,
            event_loss=random.uniform(0.0, 0.25),
            event_delay_s=random.uniform(0, 40) if late else 0.0,
        )
    return conditions


def _draw_starts(
    shape: str, paths: int, headway_s: float, service_s: float, random: np.random.Generator
) -> list[Floats]:
    """For each path, from the start of service."""
    if shape == "corridor":
        gaps_s = headway_s * random.uniform(0.7, 1.35, paths)
        return [np.arange(random.uniform(0, gap_s), service_s, gap_s) for gap_s in gaps_s]
    starts_s = np.arange(random.uniform(0, headway_s), service_s, headway_s)
    if random.random() < 0.1:  # A long gap.
        first = random.integers(2, len(starts_s) - 3)
        starts_s = np.delete(starts_s, slice(first, first + random.integers(1, 4)))
    if paths == 1:
        return [starts_s]
    every = 2 if shape == "short turns" else random.integers(2, 5)
    whole = np.arange(len(starts_s)) % every == 1
    if shape == "branch" and random.random() < 0.5:  # It is timetabled just behind a short trip.
        starts_s = starts_s - whole * (headway_s - random.uniform(60, 150))
    return [starts_s[whole], starts_s[~whole]]


def with_duties(network: Network, random: np.random.Generator) -> Network:
    """Some trips have a relief on the way, and some a break at their end."""
    trips = []
    for trip in network.trips:
        last, chance = len(network.patterns[trip.pattern].stops) - 1, random.random()
        reliefs = (int(random.integers(1, last + 1)),) * (chance < 0.15)
        breaks = (Break(last, float(random.integers(120, 420))),) * (chance > 0.8)
        trips.append(replace(trip, duty=Duty(reliefs, breaks)))
    return replace(network, trips=tuple(trips))


def _draw_paths(shape: str, random: np.random.Generator) -> list[list[Point]]:
    def blocks(low: int, high: int) -> int:
        return int(random.integers(low, high + 1))

    if shape == "loop":
        width, height = blocks(3, 12), blocks(2, 8)
        return [[(0, 0), (width, 0), (width, height), (0, height), (0, 0)]]
    if shape == "branch":
        fork = blocks(8, 25)
        return [[(0, 0), (fork, 0), (fork, blocks(6, 30))], [(0, 0), (fork, 0)]]
    if shape != "corridor":
        length = (
            blocks(18, 45) if shape == "line" else blocks(46 if shape == "long line" else 30, 75)
        )
        whole: list[Point] = [(0, 0), (length, 0)]
        if shape != "short turns":
            return [whole]
        return [whole, [(blocks(0, length // 4), 0), (length - blocks(2, length // 3), 0)]]
    trunk, paths = blocks(8, 24), []
    for _ in range(random.choice([2, 3, 4, 5], p=[0.5, 0.35, 0.1, 0.05])):
        join, leave = blocks(-3, trunk // 3), trunk - blocks(-3, trunk // 3)
        before, after = (blocks(-18, 18) for _ in range(2))
        paths.append([(join, before), (join, 0), (leave, 0), (leave, after)])
    return paths


def _draw_operations(strained: bool, random: np.random.Generator) -> Operations:
    """A quarter of the others are calm, and half of those run like clockwork."""
    calm, clockwork = not strained and random.random() < 0.25, random.random() < 0.5
    calmest, prompt = 0.2 if clockwork else 1.0, calm or (not strained and random.random() < 0.2)
    return Operations(
        door_s=random.uniform(1, 6),
        board_s=random.uniform(2, 4.5),
        alight_s=random.uniform(1, 3),
        min_dwell_s=random.uniform(3, 10),
        run_cv=calmest * random.uniform(0.04, 0.15)
        if calm
        else random.uniform(0.3 if strained else 0.15, 0.6),
        run_correlation=random.uniform(0.0, 0.8),
        traffic_share=random.uniform(0.0, 0.4),
        dispatch_sd_s=calmest * random.uniform(0, 20) if prompt else random.uniform(20, 200),
        missed_trip_share=0.0 if calm else random.uniform(0.0, 0.05),
        transfer_share=random.uniform(0.0, 0.3),
    )


def _off_timetable(network: Network, link_s: float, random: np.random.Generator) -> Network:
    """Real timetables are too tight or too loose, and some drivers leave a terminal early."""
    operations = network.operations
    delays_s = operations.dispatch_sd_s * (random.exponential(size=40) - random.uniform(0.0, 0.5))
    patterns = []
    for pattern in network.patterns:
        links = len(pattern.stops)
        running = Running(
            0,
            ((link_s,) * links,),
            (operations.run_cv,) * links,
            tuple(np.sort(delays_s).tolist()),
        )
        patterns.append(replace(pattern, running=running))
    return replace(network, patterns=tuple(patterns))


def _spread(random: np.random.Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def draw_embeddings(network: Network, vocabulary: Cache, random: np.random.Generator) -> Singles:
    """By stop. On one network in four the stops are all undescribed, and their tags say nothing."""
    riders, routes = np.ones((len(network.stops), 2)), [set[int]() for _ in network.stops]
    terminals = {pattern.stops[end] for pattern in network.patterns for end in (0, -1)}
    for pattern in network.patterns:
        pulls = np.transpose([pattern.demand.boarding, pattern.demand.alighting])
        riders[list(pattern.stops)] = np.maximum(pulls / pulls.mean(axis=0), 0.1)
        for stop in pattern.stops:
            routes[stop].add(pattern.route)
    kinds = list(PLACES)
    typical = np.log([(place.boarding, place.alighting) for place in PLACES.values()])
    nearest = np.linalg.norm(np.log(riders)[:, None] - typical, axis=2).argmin(axis=1)
    described = random.random() < 0.75
    history = random.choice(["observed", "sparse", "missing"], p=[0.25, 0.05, 0.7])
    vectors = []
    for stop, number in enumerate(nearest):
        truthful = described and random.random() > MISLABELLED
        kind = kinds[number] if truthful else str(random.choice(kinds))
        busy = riders[stop].mean() > 0.7 if truthful else random.random() < 0.6
        values = (
            kind,
            "terminal" if stop in terminals else "transfer" if len(routes[stop]) > 1 else "through",
            "busy" if busy else "quiet",
            "surges" if PLACES[kind].surge_share else "steady",
            "described" if described else "missing",
            history,
        )
        vectors.append(vocabulary.stops[tags_id(values)].vector)
    return np.array(vectors, np.float32)


def with_even_demand(network: Network) -> Network:
    """The network as a controller knows it from GTFS alone, where only tags tell stops apart."""
    patterns = []
    for pattern in network.patterns:
        even = (1.0,) * len(pattern.stops)
        patterns.append(
            replace(pattern, demand=replace(pattern.demand, boarding=even, alighting=even))
        )
    return replace(network, patterns=tuple(patterns))


def drawn_days(networks: int) -> Callable[..., TrainingDay]:
    """With a vocabulary, a day's stops have roles. Each network is laid out once."""

    @cache
    def stage(network: int) -> Stage:
        seed = TRAINING_SEEDS + network
        return set_stage(prepare_scenario(draw_network(seed), draw_rules(seed)))

    @cache
    def assumed_stage(network: int) -> Stage:
        known = stage(network).scenario
        return set_stage(prepare_scenario(with_even_demand(known.network), known.rules))

    def draw(random: np.random.Generator, vocabulary: Cache | None = None) -> TrainingDay:
        network, seed = int(random.integers(networks)), TRAINING_SEEDS + int(random.integers(2**40))
        staged, embeddings = stage(network), None
        day = draw_day(staged.scenario, seed, draw_conditions(seed))
        if vocabulary:
            embeddings = draw_embeddings(staged.scenario.network, vocabulary, random)
            staged = assumed_stage(network) if random.random() < 0.5 else staged
        return stage_day(staged, day, doors_shut=random.random() < SHUT_SHARE), embeddings

    return draw
