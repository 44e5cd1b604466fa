"""Draws the made-up networks, operating rules, stops' roles and days that `general` trains on."""

from dataclasses import replace
from datetime import date
from functools import cache
from typing import cast

import numpy as np

from training.general.evolution import TrainingDistribution
from training.general.weights import reading_embeddings
from training.simulator.stage import Stage, StagedDay, set_stage, stage_day
from unbunch.arrays import Singles
from unbunch.core.network_index import ControlStops, OperatingRules, RouteRules
from unbunch.core.tables import Limits
from unbunch.dispatch.limits_file import STREET
from unbunch.embeddings.cache import Cache
from unbunch.embeddings.tags import tags_id
from unbunch.network.built_in.grid import Grid, Point, Service, build_network, junctions
from unbunch.network.built_in.places import PLACES
from unbunch.network.model import Holding, Network, Operations, Running, Study
from unbunch.scenarios.day import TRAINING_SEEDS, draw_day
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, prepare_scenario

START_S = 6 * 3600.0
SPAN = 100
"""Junctions lie within this many blocks of the origin."""
MISLABELLED = 1 / 3
"""The link from a stop's riders to its role is of our making, so this share get one at random."""


def draw_network(seed: int) -> Network:
    """A lone line, a long one with close stops, short turns, a loop, or a corridor of routes."""
    random = np.random.default_rng([seed, 1])
    shapes = {"line": 0.17, "long line": 0.15, "short turns": 0.13, "loop": 0.07, "corridor": 0.48}
    shape = random.choice(list(shapes), p=list(shapes.values()))
    paths = _draw_paths(shape, random)
    headway_s = _spread(random, 300, 750) if shape == "corridor" else _spread(random, 180, 750)
    if random.random() < 0.06:
        headway_s = random.uniform(750, 1300)
    service_s = float(np.clip(24 * headway_s, 9000, 12_600))
    capacity = int(random.integers(50, 91))
    crowding = _spread(random, 0.3, 1.4)
    peaks = tuple(random.lognormal(0.0, 0.25, 11).tolist())
    two_way = shape != "loop" and random.random() < (0.45 if shape == "corridor" else 0.8)
    block_m, speed_mps = random.uniform(230, 520), random.uniform(4.5, 8.0)
    if len(junctions(paths[0])) > 45:
        block_m = random.uniform(150, 300)

    services = []
    for number, corners in enumerate(paths):
        turn_back = shape == "short turns"
        gap_s = 2 * headway_s if turn_back else headway_s * random.uniform(0.7, 1.35)
        riders = capacity * crowding * random.uniform(0.7, 1.3) * (1.3 if block_m < 230 else 1.0)
        for direction in range(1 + two_way):
            offset_s = number * headway_s if turn_back else random.uniform(0, gap_s)
            services.append(
                Service(
                    route="0" if turn_back else str(number),
                    direction_id=direction,
                    corners=corners[::-1] if direction else corners,
                    starts_s=np.arange(START_S + offset_s, START_S + service_s, gap_s)
                    .round()
                    .tolist(),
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
        layover_s=random.uniform(120, 840),
    )
    blocks = max(np.abs(np.diff(corners, axis=0)).sum() for corners in paths)
    horizon_s = service_s + 2700.0 + float(blocks) * (1.3 * block_m / speed_mps + 40.0)
    study = Study(date(2026, 3, 3), START_S, horizon_s, demand_tail_s=600.0)
    network = build_network(f"drawn-{seed}", grid, services, _draw_operations(random), study)
    if random.random() < 0.4:
        network = _off_timetable(network, block_m / speed_mps, random)
    if shape != "loop" and random.random() < 0.15:
        network = replace(network, trips=tuple(replace(t, block_id=None) for t in network.trips))
    if random.random() < 0.15:
        chosen = random.random(len(network.stops)) < random.uniform(0.15, 0.5)
        control = {*np.flatnonzero(chosen).tolist(), *(p.stops[0] for p in network.patterns)}
        network = replace(network, holding=Holding(control_stops=tuple(sorted(control))))
    return network


def draw_rules(seed: int) -> OperatingRules:
    """None, the `street` rules, or others at every stop, at timepoints or at terminals only."""
    random = np.random.default_rng([seed, 3])
    kinds = {"none": 0.3, "street": 0.3, "all": 0.08, "timepoints": 0.2, "terminals": 0.12}
    kind = random.choice(list(kinds), p=list(kinds.values()))
    if kind == "none":
        return OperatingRules()
    if kind == "street":
        return STREET
    limits = Limits(
        min_hold_s=float(random.choice([0, 15, 30, 45], p=[0.2, 0.2, 0.45, 0.15])),
        max_hold_s=float(round(_spread(random, 60, 150 if kind == "all" else 300))),
        max_terminal_hold_s=float(round(random.uniform(120, 300))),
        max_early_departure_s=float(random.choice([0, 60, 120, 180], p=[0.4, 0.15, 0.35, 0.1])),
        min_break_s=float(random.choice([0, 120, 180, 300], p=[0.2, 0.25, 0.35, 0.2])),
        max_trip_hold_s=float(random.choice([300, 600, 900], p=[0.2, 0.6, 0.2])),
    )
    return OperatingRules(defaults=RouteRules(limits, cast(ControlStops, str(kind))))


def draw_conditions(seed: int) -> Conditions:
    """Always drained, so that the actor cannot learn to gain by making the last buses late."""
    random = np.random.default_rng([seed, 2])
    feeds = [("ready",), ("departure",), ("arrival",), EVENT_TYPES]
    conditions = Conditions(
        demand=_spread(random, 0.7, 1.35),
        drained=True,
        events=feeds[random.choice(len(feeds), p=[0.4, 0.12, 0.03, 0.45])],  # type: ignore[arg-type]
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


def _draw_paths(shape: str, random: np.random.Generator) -> list[list[Point]]:
    def blocks(low: int, high: int) -> int:
        return int(random.integers(low, high + 1))

    if shape == "loop":
        width, height = blocks(3, 12), blocks(2, 8)
        return [[(0, 0), (width, 0), (width, height), (0, height), (0, 0)]]
    if shape != "corridor":
        length = (
            blocks(18, 45) if shape == "line" else blocks(46 if shape == "long line" else 30, 75)
        )
        whole: list[Point] = [(0, 0), (length, 0)]
        if shape != "short turns":
            return [whole]
        return [whole, [(blocks(0, length // 4), 0), (length - blocks(2, length // 3), 0)]]
    trunk, paths = blocks(8, 24), []
    for _ in range(random.choice([2, 3, 4, 5], p=[0.4, 0.4, 0.15, 0.05])):
        join, leave = blocks(-3, trunk // 3), trunk - blocks(-3, trunk // 3)
        before, after = (blocks(-18, 18) for _ in range(2))
        paths.append([(join, before), (join, 0), (leave, 0), (leave, after)])
    return paths


def _draw_operations(random: np.random.Generator) -> Operations:
    """One network in five is calm, and half of those run like clockwork."""
    calm, clockwork = random.random() < 0.2, random.random() < 0.5
    calmest = 0.2 if clockwork else 1.0
    return Operations(
        door_s=random.uniform(1, 6),
        board_s=random.uniform(2, 4.5),
        alight_s=random.uniform(1, 3),
        min_dwell_s=random.uniform(3, 10),
        run_cv=calmest * random.uniform(0.04, 0.15) if calm else random.uniform(0.15, 0.6),
        run_correlation=random.uniform(0.0, 0.8),
        traffic_share=random.uniform(0.0, 0.4),
        dispatch_sd_s=calmest * random.uniform(0, 20) if calm else random.uniform(20, 200),
        missed_trip_share=0.0 if calm else random.uniform(0.0, 0.05),
        transfer_share=random.uniform(0.0, 0.3),
    )


def _off_timetable(network: Network, link_s: float, random: np.random.Generator) -> Network:
    """Real timetables are too tight or too loose, and some drivers leave a terminal early."""
    operations, factor = network.operations, random.uniform(0.88, 1.12)
    delays_s = operations.dispatch_sd_s * (random.exponential(size=40) - random.uniform(0.0, 0.5))
    patterns = []
    for pattern in network.patterns:
        links = len(pattern.stops)
        running = Running(
            0,
            ((factor * link_s,) * links,),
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


def drawn_distribution(networks: int, vocabulary: Cache | None = None) -> TrainingDistribution:
    """With a `vocabulary`, stops have roles and only the weights on their embeddings are trained.

    Without, all the others are.
    """

    @cache
    def stage(network: int) -> Stage:
        seed = TRAINING_SEEDS + network
        return set_stage(prepare_scenario(draw_network(seed), draw_rules(seed)))

    @cache
    def assumed_stage(network: int) -> Stage:
        known = stage(network).scenario
        return set_stage(prepare_scenario(with_even_demand(known.network), known.rules))

    def draw(random: np.random.Generator) -> tuple[StagedDay, Singles | None]:
        network, seed = int(random.integers(networks)), TRAINING_SEEDS + int(random.integers(2**40))
        staged, embeddings = stage(network), None
        day = draw_day(staged.scenario, seed, draw_conditions(seed))
        if vocabulary:
            embeddings = draw_embeddings(staged.scenario.network, vocabulary, random)
            staged = assumed_stage(network) if random.random() < 0.5 else staged
        return stage_day(staged, day), embeddings

    return TrainingDistribution(draw, reading_embeddings() == (vocabulary is not None))
