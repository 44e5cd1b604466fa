"""What happened on a simulated day, in the form that both simulators give."""

from dataclasses import dataclass

from unbunch.arrays import Floats
from unbunch.results.ledger import Ledger


@dataclass(frozen=True)
class Trace:
    """By the timetable's visits, in seconds of the service day. NaN where no bus came."""

    arrival_s: Floats
    departure_s: Floats
    hold_s: Floats
    """The hold that the driver made. A wait for the scheduled start is not one."""
    load: Floats
    """On leaving."""
    ledger: Ledger
