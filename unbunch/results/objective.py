"""What tuning, training and every choice of a model or a timetable minimise.

    objective = Y * exp(instruction cost * holds a trip + lateness cost * share not on time)

Y is riders' weighted time, so the objective is in seconds a rider too. The costs are shares of Y,
which lets one pair of weights serve short rides and long ones alike.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unbunch.arrays import Floats, Ints
from unbunch.core.tables import PRIORITIES
from unbunch.scenarios.scenario import Scenario

LATENESS_COSTS = {"regularity": 0.0, "balanced": 0.3, "punctuality": 0.7}
"""By a route's priority. At 0.3, ten points of on-time running are worth 3% of riders' time."""
INSTRUCTION_COST = 0.001
"""For each hold a trip. It is charged where the rules have a shortest hold: there a hold is a
message to the driver, and not a countdown that runs at every stop."""
COUNTED_HOLD_S = 1.0
"""A shorter hold, or early departure, is no instruction."""
EDGE_S = 45.0
"""A departure's cost rises from none to all between this far inside the on-time window and this
far outside it, so that a search can feel a small change. One on the dot always costs nothing."""


@dataclass(frozen=True)
class Objective:
    """One scenario's, with everything worked out that does not depend on the day."""

    judged: Ints
    """The visits to timepoints. The next three are by those."""
    cost: Floats
    """0 on a trip that promises a headway, and no times."""
    free_from_s: Floats
    free_until_s: Floats
    instructed: Ints
    """The visits at which a hold is charged."""
    trips: int

    def value_s(self, y_s: float, departure_s: Floats, hold_s: Floats) -> float:
        """The arrays are by the timetable's visits, and NaN where no bus came."""
        holds = np.count_nonzero(np.abs(hold_s[self.instructed]) >= COUNTED_HOLD_S)
        lateness = float(self.lateness(departure_s).sum())
        return y_s * math.exp(lateness + INSTRUCTION_COST * holds / self.trips)

    def lateness(self, departure_s: Floats) -> Floats:
        """Each judged visit's part in the cost of lateness, as a share of Y."""
        left_s = departure_s[self.judged]
        beyond_s = np.maximum(self.free_from_s - left_s, left_s - self.free_until_s)
        off = np.minimum(np.fmax(beyond_s / (2 * EDGE_S), 0.0), 1.0)
        shares: Floats = self.cost * off / max(int(np.count_nonzero(~np.isnan(left_s))), 1)
        return shares


def objective_for(scenario: Scenario) -> Objective:
    tables, timetable = scenario.network_index, scenario.timetable
    line = tables.layout.line[timetable.pattern[timetable.run]]
    cost = np.array([LATENESS_COSTS[PRIORITIES[each.priority]] for each in tables.limits])
    from_s, until_s, min_hold_s = np.array(
        [(each.on_time_from_s, each.on_time_until_s, each.min_hold_s) for each in tables.limits]
    ).T
    judged = np.concatenate(
        [
            first + np.array(tables.timepoints[pattern])
            for first, pattern in zip(timetable.first_visit, timetable.pattern, strict=False)
        ]
    )
    due_s, own = timetable.departure_s[judged], line[judged]
    return Objective(
        judged=judged,
        cost=cost[own] * timetable.timetabled[timetable.run[judged]],
        free_from_s=due_s + np.minimum(from_s + EDGE_S, np.maximum(from_s, 0.0))[own],
        free_until_s=due_s + np.maximum(until_s - EDGE_S, np.minimum(until_s, 0.0))[own],
        instructed=np.flatnonzero(min_hold_s[line] > 0),
        trips=len(timetable.start_s),
    )


def describe_objective() -> dict[str, Any]:
    """For a bundle's manifest."""
    return {
        "formula": "Y * exp(instruction_cost * holds a trip + lateness_cost * share not on time)",
        "instruction_cost": INSTRUCTION_COST,
        "lateness_cost": dict(LATENESS_COSTS),
        "window_edge_s": EDGE_S,
    }
