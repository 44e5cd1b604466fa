"""What an agency's own feeds call its buses and runs, which the pages and our feed repeat.

It decides nothing, so it is not journalled: each replica has it again after its next poll.
"""

from dataclasses import dataclass, field

from google.transit import gtfs_realtime_pb2 as pb

from unbunch.dispatch.commands import FeedName, RunName
from unbunch.positions.messages import EXTRA, TripName, read_id, trip_name

MOST_LABELS = 20_000


@dataclass
class AgencyNames:
    labels: dict[str, str] = field(default_factory=dict)
    """By `vehicle_id`: what is painted on the bus, where that differs."""
    extra_runs: dict[str, TripName] = field(default_factory=dict)
    """By `vehicle_id`: the name of a run that is not in the timetable."""
    deleted: dict[FeedName, set[RunName]] = field(default_factory=dict)
    """Cancelled runs that riders are not to be shown at all."""

    def note_vehicles(self, message: pb.FeedMessage) -> None:
        """A bus that has dropped out of the feed keeps its label, up to a fleet's worth of them."""
        labels, extra_runs = {}, {}
        for bus in (entity.vehicle for entity in message.entity if entity.HasField("vehicle")):
            id_, label = read_id(bus.vehicle.id), read_id(bus.vehicle.label)
            if id_ and label and label != id_:
                labels[id_] = label
            if bus.trip.schedule_relationship in EXTRA:
                extra_runs[id_ or label or ""] = trip_name(bus.trip)
        self.labels = self.labels | labels if len(self.labels) < MOST_LABELS else labels
        self.extra_runs = extra_runs
