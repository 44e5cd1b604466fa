"""Measures how even each route's recent headways are."""

from array import array
from collections import defaultdict

import numpy as np

from unbunch.core.observation import Observation

RECENT_VISITS = 500
RECENT_S = 3600.0


class Regularity:
    def __init__(self) -> None:
        self.recent: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        """By `route_id`: times and headways, in turn."""

    def count(self, route_id: str, observation: Observation) -> None:
        """Relative to the usual headway there and then, or a branch would look like bunching."""
        if observation.has_leader and not observation.leader_assumed:
            relative = observation.forward_headway_s / observation.mean_headway_s
            recent = self.recent[route_id]
            recent.extend((observation.ready_s, relative))
            if len(recent) > 4 * RECENT_VISITS:  # Not each time, since it moves all the rest.
                del recent[: -2 * RECENT_VISITS]

    def headway_cv(self, now_s: float) -> dict[str, float]:
        cvs = ((route_id, self.route_cv(route_id, now_s)) for route_id in self.recent)
        return {route_id: cv for route_id, cv in cvs if cv is not None}

    def route_cv(self, route_id: str, now_s: float) -> float | None:
        times_s, headways = np.reshape(self.recent.get(route_id, ()), (-1, 2))[-RECENT_VISITS:].T
        headways = headways[abs(now_s - times_s) <= RECENT_S]
        enough = len(headways) >= 2 and headways.any()
        return float(headways.std() / headways.mean()) if enough else None
