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
    def __init__(self, new_fleet: Callable[[], Controller], timer: Callable[[], float]) -> None:
        self._new_fleet = new_fleet
        self._timer = timer
        self._fleets: OrderedDict[str, tuple[Controller, float]] = OrderedDict()
        """With the time of last use, longest idle first."""

    def fleet(self, simulation_id: str) -> Controller:
        self._expire()
        if known := self._fleets.pop(simulation_id, None):
            controller = known[0]
        else:
            self._make_room()
            controller = self._new_fleet()
        self._fleets[simulation_id] = controller, self._timer()
        return controller

    def active(self) -> list[Controller]:
        """The most recently used comes last."""
        self._expire()
        return [controller for controller, _ in self._fleets.values()]

    def _longest_idle_s(self) -> float:
        _, used_at = next(iter(self._fleets.values()))
        return self._timer() - used_at

    def _expire(self) -> None:
        while self._fleets and self._longest_idle_s() >= EXPIRY_S:
            self._fleets.popitem(last=False)

    def _make_room(self) -> None:
        if len(self._fleets) < MAX_SIMULATIONS:
            return
        if self._longest_idle_s() < CROWDED_EXPIRY_S:
            problem = Problem(
                loc=["body", "simulation_id"],
                msg=f"{MAX_SIMULATIONS} simulations are running, which is the limit",
                type="too_many_simulations",
            )
            raise Refusal(429, problem, headers={"Retry-After": str(CROWDED_EXPIRY_S)})
        self._fleets.popitem(last=False)
