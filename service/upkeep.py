"""What the service does between requests: follows other replicas, recovers, saves and prunes."""

import asyncio
from contextlib import suppress

from service.desk import Desk
from unbunch.errors import JournalError

TICK_S = 0.25
MAX_RETAIN_DAYS = 36_500
MIN_RETAIN_DAYS = 0.1
"""A new timetable is folded from the last 70 minutes of events."""


async def keep_up(desk: Desk, retain_days: float) -> None:
    try:
        while True:
            await asyncio.sleep(TICK_S)
            desk.keeper.fleets.simulations.expire(desk.real_time())
            with suppress(JournalError):  # The keeper has logged it, and tries again next time.
                desk.keeper.tidy(max(desk.real_time() - retain_days * 86_400, 0.0))
    finally:
        with suppress(JournalError):  # A snapshot only makes the next start quicker.
            desk.keeper.save()
