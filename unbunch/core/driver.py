"""How a simulated driver follows advice, alike in both simulators.

An instruction is the time at which a driver has been told to leave a stop.
"""

from unbunch.core.kernel import clip, kernel
from unbunch.core.tables import NEVER

NO_INSTRUCTION = -NEVER
"""With no hold, wait or early departure, `depart_at` is only a forecast."""


@kernel
def advance_s(start_s: float, instructed_s: float) -> float:
    """How much sooner the driver comes to a trip's first stop, for an early departure."""
    return 0.0 if instructed_s == NO_INSTRUCTION else max(start_s - instructed_s, 0.0)


@kernel
def ready_from_s(aim_s: float, instructed_s: float) -> float:
    """`aim_s` is when the driver would leave by the timetable, at a stop where it has them wait."""
    return aim_s if instructed_s == NO_INSTRUCTION else min(aim_s, instructed_s)


@kernel
def leave_s(ready_s: float, aim_s: float, instructed_s: float, max_hold_s: float) -> float:
    """A driver who is ready follows the instruction, but not for longer than the longest hold."""
    unadvised_s = max(ready_s, aim_s)
    if instructed_s == NO_INSTRUCTION:
        return unadvised_s
    return clip(instructed_s, ready_s, unadvised_s + max_hold_s)
