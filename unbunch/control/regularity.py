"""Measures how even each route's recent headways are."""

from collections import defaultdict, deque

import numpy as np

from unbunch.core.observation import Observation

RECENT_VISITS = 500
RECENT_S = 3600.0


class Regularity:
    def __init__(self) -> None:
        self.recent: defaultdict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=RECENT_VISITS)
        )

    def count(self, route_id: str, observation: Observation) -> None:
        """Relative to the usual headway there and then, or a branch would look like bunching."""
        if observation.has_leader:
            relative = observation.forward_headway_s / observation.mean_headway_s
            self.recent[route_id].append((observation.ready_s, relative))

    def headway_cv(self, now_s: float) -> dict[str, float]:
        cvs = {}
        for route_id, recent in self.recent.items():
            headways = np.array([h for time_s, h in recent if abs(now_s - time_s) <= RECENT_S])
            if len(headways) >= 2 and headways.any():
                cvs[route_id] = float(headways.std() / headways.mean())
        return cvs
