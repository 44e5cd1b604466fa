"""Which advice each driver has said that they have seen."""

from service.journal.entries import AcknowledgementEntry
from unbunch.control.decisions import Decision

SAME_S = 20.0
"""Advice that moves by less, as when boarding ends, need not be acknowledged again."""
MOST_KEPT = 20_000
"""As many as a fleet can have buses. Those who have been silent longest make way."""


def is_same_advice(one: Decision, other: Decision) -> bool:
    at_one_stop = (one.stop_id, one.stop_sequence) == (other.stop_id, other.stop_sequence)
    return at_one_stop and leaves_about(one, other.depart_at)


def leaves_about(decision: Decision, time_s: float | None) -> bool:
    if decision.depart_at is None or time_s is None:
        return False
    return abs(decision.depart_at - time_s) < SAME_S


class Acknowledgements:
    def __init__(self) -> None:
        self.latest: dict[tuple[str | None, str | None], AcknowledgementEntry] = {}
        """By `simulation_id` and `vehicle_id`, oldest first."""

    def add(self, entry: AcknowledgementEntry) -> None:
        self.latest.pop(key := (entry.simulation_id, entry.vehicle_id), None)
        self.latest[key] = entry
        if len(self.latest) > MOST_KEPT:
            del self.latest[next(iter(self.latest))]

    def time_s(self, simulation_id: str | None, advice: Decision | None) -> float | None:
        """When this advice was acknowledged, by the fleet's clock."""
        entry = advice and self.latest.get((simulation_id, advice.vehicle_id))
        return entry.now_s if advice and entry and is_same_advice(entry.seen(), advice) else None
