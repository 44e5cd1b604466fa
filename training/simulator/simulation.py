"""Runs one day in the fast simulator: at full speed, a decision at a time, or against a feed."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np

from training.simulator.actor import BASE_FEATURES, ROW, Weights, blank_inputs, compiled_columns
from training.simulator.engine import advance
from training.simulator.records import blank, clone, pack, unpack
from training.simulator.stage import StagedDay
from training.simulator.world import (
    ACTOR,
    FEED,
    LEARNER,
    RULE,
    Clock,
    Decider,
    Due,
    FleetTables,
    Instruction,
    Report,
    World,
)
from unbunch.arrays import Singles
from unbunch.bundle.inputs import INPUTS
from unbunch.control.decisions import Advisor, Decision
from unbunch.control.events import StopEvent
from unbunch.core.observation import Observation
from unbunch.core.rules import NO_CONTROL, Rule
from unbunch.core.tables import NONE, Line
from unbunch.core.transforms import RAW, Transforms
from unbunch.network.model import MAX_HOLD_S
from unbunch.results.trace import Ledger, Trace
from unbunch.scenarios.day import stop_event
from unbunch.scenarios.drivers import Drivers

_BASE_COLUMNS = [INPUTS.index(name) for name in BASE_FEATURES]


class Simulation:
    """One pass through a day. Use one of the `run_` methods, or call `ask` until it ends."""

    def __init__(self, staged: StagedDay, *, spacing: bool = False) -> None:
        """With `spacing`, the observations that `ask` gives include it."""
        stage, day = staged.stage, staged.day
        self.staged = staged
        self.sample: Singles = np.zeros((0, 0), np.float32)
        """Some of the actor's inputs, as `run_actor` was asked for, each with a 1 at its end."""
        # Structured arrays stand where the kernels' annotations name lists of records.
        world: list[Any] = [
            clone(staged.clock),
            blank(Due, len(staged.buses) + 1),
            *(clone(table) for table in (staged.buses, staged.visits, staged.legs, staged.queues)),
            np.empty(np.count_nonzero(day.reported), blank(Report).dtype),
            blank(Instruction, 0),
            stage.first_drop,
            stage.next_drop,
            stage.feeders,
            stage.onward,
        ]
        fleet: list[Any] = [
            *stage.fixed,
            stage.listed.copy(),
            blank(Line, len(stage.scenario.network_index.layout.lines)),
            clone(stage.links),
            clone(stage.runs),
            clone(stage.visits),
        ]
        self._world: Any = World(*world)
        self._fleet: Any = FleetTables(*fleet)
        self._instructions = list[Instruction]()
        self._decider: Any = _decider(LEARNER, spacing=spacing)

    def run_rule(self, rule: Rule) -> "Simulation":
        """With no control no bus reports, so drivers are not even told to keep to the timetable."""
        if rule.kind == NO_CONTROL:
            self._world.visits["reported"] = 0
        advance(self._world, self._fleet, _decider(RULE, rule=pack(Rule, [rule])), 0.0)
        return self

    def run_actor(
        self,
        weights: Weights,
        transforms: Transforms,
        embeddings: Singles | None = None,
        max_hold_s: float = MAX_HOLD_S,
        max_early_s: float = 0.0,
        sample: int = 0,
    ) -> "Simulation":
        """`embeddings` has a row for each stop. The inputs of up to `sample` decisions are kept."""
        decider = _decider(
            ACTOR, weights=weights.compiled(), transforms=pack(Transforms, [transforms])
        )
        decider = decider._replace(max_hold_s=float(max_hold_s), max_early_s=float(max_early_s))
        if embeddings is not None:
            decider = decider._replace(embeddings=embeddings.astype(np.float32).ravel())
        rows, every = np.zeros((sample, ROW), np.float32), len(self._world.reports) // (sample + 1)
        decider = decider._replace(sample=rows.ravel(), sample_every=every + 1)
        advance(self._world, self._fleet, decider, 0.0)
        self.sample = rows[rows.any(axis=1)][:, compiled_columns(weights.inputs)]
        return self

    def run_feed(self, advise: Advisor) -> "Simulation":
        """Send each instant's events to a controller or a service, and follow its advice."""
        while events := self.next_events():
            self.follow(advise(events))
        return self

    def next_events(self) -> list[StopEvent]:
        """Run to the next instant at which the feed has events. None are left at the day's end."""
        world = self._world._replace(instructions=pack(Instruction, self._instructions))
        self._instructions.clear()
        if not advance(world, self._fleet, self._decider._replace(mode=FEED), 0.0):
            return []
        clock = self.clock
        reports = self._world.reports[clock.delivered : clock.sent]
        reports = reports[reports["time_s"] + clock.delay_s <= clock.now_s].tolist()
        return [stop_event(self.staged.day, *report) for report in reports]

    def follow(self, decisions: Sequence[Decision]) -> None:
        """Pass the answers to `next_events` on to the drivers."""
        first = int(self._world.clock["delivered"][0])
        self._world.clock["delivered"] += len(decisions)
        for run, decision in zip(self._world.reports["run"][first:], decisions, strict=False):
            self._instructions += starmap(
                Instruction, self._drivers.instructions(int(run), decision)
            )

    def ask(self, hold_s: float = 0.0) -> Observation | None:
        """Give the pending observation this hold, and run to the next. None at the day's end."""
        if not advance(self._world, self._fleet, self._decider, float(hold_s)):
            return None
        return unpack(Observation, self._decider.observation)

    def what_if(self, hold_s: float, rule: Rule) -> "Simulation":
        """A finished copy, where the pending observation got this hold and `rule` did the rest."""
        other = copy(self)
        other._world = World._make(map(clone, self._world))
        other._fleet = FleetTables._make(map(clone, self._fleet))
        decider = _decider(
            RULE, rule=pack(Rule, [rule]), observation=clone(self._decider.observation)
        )
        advance(other._world, other._fleet, decider, float(hold_s))
        return other

    @cached_property
    def _drivers(self) -> Drivers:
        return Drivers(self.staged.day)

    @property
    def features(self) -> Singles:
        """The BASE_FEATURES of the pending observation."""
        return np.array(self._decider.inputs[_BASE_COLUMNS])

    @property
    def clock(self) -> Clock:
        return unpack(Clock, self._world.clock)

    @property
    def ledger(self) -> Ledger:
        legs = self._world.legs
        times = legs["start_s"], legs["board_s"], legs["alight_s"]
        first = self.staged.order < self.staged.day.riders.count
        return Ledger(*times, first=first, last=legs["next_leg"] == NONE)

    @property
    def y_s(self) -> float:
        scenario = self.staged.stage.scenario
        return self.ledger.y_s(scenario.end_s, scenario.network.holding.wait_weight)

    @property
    def objective_s(self) -> float:
        visits = self._world.visits
        return self.staged.stage.objective.value_s(
            self.y_s, visits["departure_s"], visits["hold_s"]
        )

    @property
    def holds(self) -> int:
        """Of a second or more, and changed departures from a terminal."""
        return int(np.count_nonzero(np.abs(self._world.visits["hold_s"]) >= 1.0))

    @property
    def trace(self) -> Trace:
        visits = self._world.visits
        columns = ("arrival_s", "departure_s", "hold_s", "load")
        return Trace(**{name: visits[name] for name in columns}, ledger=self.ledger)


def _decider(mode: int, **given: Any) -> Decider:
    parts: dict[str, Any] = {
        "rule": blank(Rule),
        "transforms": pack(Transforms, [RAW]),
        "weights": np.zeros(0, np.float32),
        "max_hold_s": MAX_HOLD_S,
        "max_early_s": 0.0,
        "observation": blank(Observation),
        "inputs": blank_inputs(),
        "embeddings": np.zeros(0, np.float32),
        "sample": np.zeros(0, np.float32),
        "sample_every": 1,
        "spacing": False,
    }
    return Decider(mode=mode, **(parts | given))
