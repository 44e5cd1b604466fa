"""The records of the simulated world, which the controller sees only through reports."""

import math
from collections import namedtuple
from dataclasses import dataclass, fields
from typing import NamedTuple

from unbunch.arrays import Singles
from unbunch.core.driver import NO_INSTRUCTION
from unbunch.core.observation import Observation
from unbunch.core.rules import Rule
from unbunch.core.tables import NEVER, NONE, Fleet
from unbunch.core.transforms import Transforms
from unbunch.network.connections import Feeder

DRIVING, BOARDING, ASKING, HOLDING = range(4)
"""What a bus is doing. Its next event ends that."""

RULE, ACTOR, LEARNER, FEED = range(4)
"""Who decides. The last two pause the day: for one observation, or for one instant's reports."""


@dataclass(slots=True)
class Bus:
    """A run as it really goes."""

    vehicle: int
    next_run: int
    due_s: float
    """When it comes to its first stop, if its previous trip allows."""
    pulls_out: bool
    """It needs no previous trip to end first."""
    through: bool
    carries_on: bool
    """Riders may stay aboard into its next run."""
    first_feeder: int
    """Its rows in the world's `feeders`, and in `onward`."""
    end_feeder: int
    first_onward: int
    end_onward: int
    position: int = 0
    phase: int = DRIVING
    load: int = 0
    door_s: float = 0.0
    """When the next rider can step on."""
    rested_s: float = -NEVER
    """When its turnaround ends, once its previous trip has."""
    runs_on: bool = False
    """It follows straight on from that trip."""
    advance_s: float = 0.0
    """How much sooner advice brought it to its first stop."""
    next_standing: int = NONE
    reporting_run: int = NONE
    """On a vehicle's first run: the run of its latest report."""


@dataclass(slots=True)
class SimulatedVisit:
    """A visit as it really goes."""

    run_s: float
    aim_s: float
    """The time that the driver waits for, if told nothing."""
    longest_s: float
    """Beyond that, on advice."""
    complies: bool
    reported: int
    """One bit for each type of event that reaches the controller."""
    first_alighting: int = NONE
    instructed_s: float = NO_INSTRUCTION
    """What a driver who complies was last told."""
    arrival_s: float = math.nan
    ready_s: float = math.nan
    departure_s: float = math.nan
    hold_s: float = math.nan
    load: float = math.nan


@dataclass(slots=True)
class Leg:
    """First legs are sorted by stop and time, and second legs follow them all."""

    origin: int
    destination: int
    next_leg: int
    start_s: float
    walk_s: float
    link: int = NONE
    """The next in its stop's queue or, once aboard, the next to alight with it."""
    board_s: float = math.inf
    alight_s: float = math.inf


@dataclass(slots=True)
class StopQueue:
    """A stop's riders, in order of coming, and the buses that stand at it."""

    next_comer: int
    end_comer: int
    first_waiting: int = NONE
    last_waiting: int = NONE
    first_standing: int = NONE


@dataclass(slots=True)
class Report:
    run: int
    position: int
    kind: int
    time_s: float
    load: float


@dataclass(slots=True)
class Instruction:
    """An outside controller's advice, on its way to a driver."""

    run: int
    position: int
    instructed_s: float


@dataclass(slots=True)
class Due:
    """An entry in the heap of buses' next events."""

    time_s: float
    run: int


@dataclass(slots=True)
class Clock:
    """The day's settings and cursors."""

    end_s: float
    delay_s: float
    loads: bool
    whole_seconds: bool
    doors_shut: bool
    """Riders cannot board a bus that is being held."""
    stops: int
    door_s: float
    board_s: float
    alight_s: float
    min_dwell_s: float
    now_s: float = 0.0
    listed: int = 0
    due: int = 0
    sent: int = 0
    delivered: int = 0
    asking_run: int = NONE
    revising_pattern: int = NONE
    """Its line has waiting buses to look at again, after the report at `reported_s`."""
    reported_s: float = 0.0
    next_onward: int = 0
    """The runs that may be waiting for that report's bus, and have yet to be looked at."""
    end_onward: int = 0
    decisions: int = 0


class World(NamedTuple):
    clock: list[Clock]
    heap: list[Due]
    buses: list[Bus]
    visits: list[SimulatedVisit]
    legs: list[Leg]
    queues: list[StopQueue]
    reports: list[Report]
    instructions: list[Instruction]
    first_drop: list[int]
    """By pattern and stop, flattened: the first position where riders can alight there."""
    next_drop: list[int]
    """By call: the next position at the same stop."""
    feeders: list[Feeder]
    onward: list[int]
    """The runs that wait for another at a timed transfer."""


FleetTables = namedtuple("FleetTables", [table.name for table in fields(Fleet)])  # type: ignore[misc]
"""A `Fleet`, in the form that Numba takes."""


class Decider(NamedTuple):
    """A policy in compiled form, with its working space."""

    mode: int
    rule: list[Rule]
    transforms: list[Transforms]
    weights: Singles
    max_hold_s: float
    """The longest that the actor proposes, and its earliest departure."""
    max_early_s: float
    observation: list[Observation]
    inputs: list[float]
    embeddings: Singles
    """By stop and dimension, flattened. Empty where all stops are neutral."""
    sample: Singles
    """Is filled with the inputs of one in `sample_every` of an actor's decisions, a ROW each."""
    sample_every: int
    spacing: bool
    """Whether observations include it."""
