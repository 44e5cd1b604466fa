"""Keeps the ledger of a scenario whose riders are known only as SUMO reveals them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from traci.constants import STAGE_DRIVING

from sumo_bridge.driving.fleet import Fleet
from unbunch.results.ledger import Ledger


class Passengers:
    """Asks about a person only on boarding and at the end, so walkers cost nothing."""

    def __init__(self, sumo: Any, fleet: Fleet) -> None:
        self._persons, self._fleet = sumo.person, fleet
        self._legs: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
        """By person: when each wait began, and whether no ride follows that one."""
        fleet.on_boarding = self._note_leg

    def ledger(self) -> Ledger:
        """Call it once, at the end. It includes all who are still waiting for a ride."""
        persons = self._persons
        for person in persons.getIDList():
            if persons.getStage(person).type == STAGE_DRIVING and not persons.getVehicle(person):
                self._note_leg(person)
        rows = [
            (start_s, *self._ride_s(person, ride), ride == 0, last)
            for person, legs in sorted(self._legs.items())
            for ride, (start_s, last) in enumerate(legs)
        ]
        start_s, board_s, alight_s, first, final = np.array(rows, float).reshape(-1, 5).T
        return Ledger(start_s, board_s, alight_s, first.astype(bool), final.astype(bool))

    def _note_leg(self, person: str) -> None:
        persons = self._persons
        before = persons.getStage(person, -1)
        ahead = (persons.getStage(person, n) for n in range(1, persons.getRemainingStages(person)))
        last = all(stage.type != STAGE_DRIVING for stage in ahead)
        self._legs[person].append((before.depart + before.travelTime, last))

    def _ride_s(self, person: str, ride: int) -> list[float]:
        both = self._fleet.boarded_s[person], self._fleet.alighted_s[person]
        return [times_s[ride] if ride < len(times_s) else math.inf for times_s in both]
