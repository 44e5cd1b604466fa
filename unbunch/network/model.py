"""What Unbunch knows about a transit network. `network.json` holds exactly this.

Parts refer to each other by index. Times are seconds of the service day, counted as in GTFS
from noon minus 12 hours, and may pass 86,400. A *position* is an index into a pattern's stops.
"""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from unbunch.errors import NetworkError

MAX_HOLD_S = 60.0
WAIT_WEIGHT = 2.0
"""A second of waiting costs a rider as much as this many seconds of riding."""

Span = tuple[date, date]
"""A first and a last date."""


@dataclass(frozen=True, slots=True)
class Stop:
    id: str
    name: str
    lat: float | None
    """None at every stop of a network that was made without coordinates."""
    lon: float | None
    description: str = ""
    other_routes: tuple[str, ...] = ()
    """Ids of the feed's routes that stop a short walk away, and are not in the network."""
    stations: tuple[str, ...] = ()
    """The names of their stops there, for those that are not bus routes."""

    @property
    def lat_lon(self) -> tuple[float, float]:
        """For what cannot be done without them."""
        if self.lat is None or self.lon is None:
            raise NetworkError(
                f"stop {self.id!r} has no coordinates, which this needs: "
                "import a GTFS feed, or give every stop its lat and lon in the network file"
            )
        return self.lat, self.lon


@dataclass(frozen=True, slots=True)
class Route:
    id: str
    name: str
    capacity: int = 70
    """Riders a bus, seated and standing."""
    direction_names: tuple[str, ...] = ()
    """The words that its records have for `direction_id` 0 and 1, if not those numbers."""


@dataclass(frozen=True, slots=True)
class Surge:
    """A share of one position's riders come together, as when classes change."""

    position: int
    share: float
    every_s: float
    at_s: float
    """The start of any one surge."""
    length_s: float


@dataclass(frozen=True, slots=True)
class Demand:
    """Who rides a pattern. Given by trip, so that it follows each day's timetable."""

    riders_per_trip: tuple[float, ...]
    """By the hour in which the trip starts. The last value holds for all later hours."""
    boarding: tuple[float, ...]
    """Relative number of riders who start at each position."""
    alighting: tuple[float, ...]
    """Relative pull of each position as a destination."""
    ride_m: float = 4000.0
    """A destination's pull falls by a factor of e over this distance."""
    source: Literal["assumed", "counted", "scenario"] = "assumed"
    surges: tuple[Surge, ...] = ()
    """Only the simulators read these. The controller expects an even flow."""


@dataclass(frozen=True, slots=True)
class Running:
    """How a pattern's buses were observed to run. Only the simulators read it."""

    first_hour: int
    run_s: tuple[tuple[float, ...], ...]
    """By hour from `first_hour`, then by position: the mean time to drive there, at half past."""
    run_cv: tuple[float, ...]
    """By position, in place of the network's."""
    dispatch_s: tuple[float, ...] = ()
    """Equally likely delays at the first stop, below 0 if early. With none, the network's apply."""


@dataclass(frozen=True, slots=True)
class Pattern:
    """One sequence of stops on a route. A route and direction together are a *line*."""

    route: int
    direction_id: int | None
    stops: tuple[int, ...]
    distance_m: tuple[float, ...]
    """From the first stop, never falling."""
    pickup: tuple[bool, ...]
    drop_off: tuple[bool, ...]
    demand: Demand
    loop: bool = False
    """It ends where it starts and buses run straight on, so riders stay aboard past the start."""
    running: Running | None = None
    """None: the timetable holds on average."""
    timepoints: tuple[int, ...] | None = None
    """The positions that the feed marks. `timepoints` says which are used, or chooses others."""


@dataclass(frozen=True, slots=True)
class Timing:
    """Scheduled times by position, in seconds after the departure from the first stop."""

    arrival_s: tuple[float, ...]
    departure_s: tuple[float, ...]
    stop_sequence: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Frequency:
    """A row of `frequencies.txt`: a run every `headway_s`, from `start_s` until before `end_s`."""

    start_s: float
    end_s: float
    headway_s: float
    exact_times: bool = False


@dataclass(frozen=True, slots=True)
class Break:
    """A driver's scheduled break, after which the same driver takes the bus on."""

    position: int
    """The last one, for a break between this trip and the next."""
    length_s: float


@dataclass(frozen=True, slots=True)
class Duty:
    """What drivers' runs say of one trip."""

    reliefs: tuple[int, ...] = ()
    """The positions at which a driver's work on this bus ends."""
    breaks: tuple[Break, ...] = ()


@dataclass(frozen=True, slots=True)
class Trip:
    id: str
    """Trips from different versions of a feed may share one, and never run on the same date."""
    pattern: int
    timing: int
    calendar: int
    start_s: float
    """Departure from the first stop. Unused where there are `frequencies`."""
    block_id: str | None = None
    frequencies: tuple[Frequency, ...] = ()
    duty: Duty | None = None
    left_out_s: float | None = None
    """When its bus goes on to a trip that is not in the network, if it does."""
    left_out_until_s: float | None = None
    """When its bus ends such a trip, if that is the one before this."""


@dataclass(frozen=True, slots=True)
class Calendar:
    """The dates of one GTFS `service_id`."""

    id: str
    weekdays: tuple[int, ...] = ()
    """Monday is 0."""
    start: date | None = None
    end: date | None = None
    added: tuple[date, ...] = ()
    removed: tuple[date, ...] = ()
    gaps: tuple[Span, ...] = ()
    """In order, the stretches between `start` and `end` that belong to another version."""


@dataclass(frozen=True, slots=True)
class Transfer:
    """A walk between two stops. Changing at one stop needs no entry."""

    from_stop: int
    to_stop: int
    walk_s: float


@dataclass(frozen=True, slots=True)
class TimedTransfer:
    """Buses at one stop wait for those that come to another, or to the same. None means any."""

    from_stop: int
    to_stop: int
    from_route: int | None = None
    to_route: int | None = None
    from_trip_id: str | None = None
    to_trip_id: str | None = None
    change_s: float | None = None
    """The least time that riders need. None: the walk between the stops."""
    waits: bool = True
    """False for an exception to a broader rule."""
    calendar: int | None = None
    """The dates on which it holds, if only some versions of the feed have it."""


@dataclass(frozen=True, slots=True)
class Operations:
    """How buses and riders behave. The defaults stand in for what a GTFS feed does not say."""

    door_s: float = 4.0
    """Dwell is this plus the riders' own time, and at least `min_dwell_s`."""
    board_s: float = 3.0
    alight_s: float = 1.5
    min_dwell_s: float = 4.0
    run_cv: float = 0.25
    """Coefficient of variation of the time to drive from one stop to the next."""
    run_correlation: float = 0.3
    """Between one link of a trip and its next. Below 0, drivers make up for a slow link."""
    traffic_share: float = 0.2
    """The share of that variance which buses on a link at about the same time have in common."""
    dispatch_sd_s: float = 60.0
    missed_trip_share: float = 0.01
    min_layover_s: float = 60.0
    transfer_share: float = 0.1
    """Of the riders who alight where another route can be boarded."""

    def dwell_in_words(self) -> str:
        riders = f"{self.board_s:g} s a boarding and {self.alight_s:g} s an alighting rider"
        return f"{self.door_s:g} s, and {riders}"


@dataclass(frozen=True, slots=True)
class Holding:
    """What holding may do and what it aims at, for all models alike."""

    max_hold_s: float = MAX_HOLD_S
    wait_weight: float = WAIT_WEIGHT
    control_stops: tuple[int, ...] | None = None
    """None: every stop with pick-up but a trip's last."""
    rules: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each rule's constants, where they were tuned for this network."""


@dataclass(frozen=True, slots=True)
class Study:
    """The stretch of time that a scenario simulates."""

    service_date: date
    start_s: float
    horizon_s: float
    """Its length, T."""
    demand_tail_s: float = 0.0
    """How long riders keep coming after a stop's last scheduled bus, unless demand is drained."""


@dataclass(frozen=True, slots=True)
class Network:
    name: str
    timezone: str
    stops: tuple[Stop, ...]
    routes: tuple[Route, ...]
    patterns: tuple[Pattern, ...]
    timings: tuple[Timing, ...]
    calendars: tuple[Calendar, ...]
    trips: tuple[Trip, ...]
    transfers: tuple[Transfer, ...] = ()
    operations: Operations = Operations()
    holding: Holding = field(default_factory=Holding)
    study: Study | None = None
    """None: simulations run the whole of `service_date`, or else of the busiest weekday."""
    service_date: date | None = None
    feed_end: date | None = None
    """The feed's `feed_end_date`. Later service still runs, but counts as expired."""
    feed_start: date | None = None
    """The feed's `feed_start_date`, where its calendars begin sooner."""
    timed_transfers: tuple[TimedTransfer, ...] = ()
    stop_sequences_known: bool = True
    """False where they are made up. One in an event or a record then only orders a trip's stops."""

    @property
    def located(self) -> bool:
        """Whether its stops have coordinates."""
        return self.stops[0].lat is not None
