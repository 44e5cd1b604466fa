"""The separate fleets that requests with a `simulation_id` get."""

from collections import OrderedDict
from collections.abc import Callable

from service.refusals import Problem, Refusal
from unbunch.control.controller import Controller

MAX_SIMULATIONS = 128
EXPIRY_S = 15 * 60
CROWDED_EXPIRY_S = 60
"""Once the limit is reached, a fleet idle for this long makes way for a new one."""


class Simulations:
    """Times are real ones."""

    def __init__(self, new_fleet: Callable[[], Controller]) -> None:
        self._new_fleet = new_fleet
        self.held: OrderedDict[str, tuple[Controller, float]] = OrderedDict()
        """With the time of last use, longest idle first."""

    def check_room(self, simulation_id: str, at_s: float) -> None:
        crowded = simulation_id not in self.held and len(self.held) >= MAX_SIMULATIONS
        if crowded and self._longest_idle_s(at_s) < CROWDED_EXPIRY_S:
            problem = Problem(
                loc=["body", "simulation_id"],
                msg=f"{MAX_SIMULATIONS} simulations are running, which is the limit",
                type="too_many_simulations",
            )
            raise Refusal(429, problem, headers={"Retry-After": str(CROWDED_EXPIRY_S)})

    def use(self, simulation_id: str, at_s: float) -> Controller:
        self.expire(at_s)
        known = self.held.pop(simulation_id, None)
        if len(self.held) >= MAX_SIMULATIONS:
            self.held.popitem(last=False)
        controller = known[0] if known else self._new_fleet()
        self.held[simulation_id] = controller, at_s
        return controller

    def expire(self, at_s: float) -> None:
        while self.held and self._longest_idle_s(at_s) >= EXPIRY_S:
            self.held.popitem(last=False)

    def _longest_idle_s(self, at_s: float) -> float:
        _, used_s = next(iter(self.held.values()))
        return at_s - used_s
