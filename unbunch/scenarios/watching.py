"""Lets a simulated or recorded day be watched: slows its events down, and opens the console."""

import os
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Sequence

from unbunch.control.decisions import Advisor, Decision
from unbunch.control.events import StopEvent

QUIET_S = 120.0
"""A longer stretch in which no bus reports, such as the night, is cut to this."""
LONGEST_LAG_S = 1.0
"""A simulation that falls further behind does not rush to catch up."""


def paced(
    advise: Advisor,
    speed: float,
    timer: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], object] = time.sleep,
) -> Advisor:
    """Delays each batch until it is due, at `speed` simulated seconds a second."""
    last: tuple[float, float] | None = None

    def advise_when_due(events: Sequence[StopEvent]) -> Sequence[Decision]:
        nonlocal last
        now_s, event_s = timer(), events[-1].time
        due_s, last_event_s = last or (now_s, event_s)
        step_s = min(event_s - last_event_s, QUIET_S) / speed
        due_s = max(due_s + step_s, now_s - LONGEST_LAG_S)
        last = due_s, event_s
        sleep(max(due_s - now_s, 0.0))
        return advise(events)

    return advise_when_due


def open_browser(url: str) -> None:
    """Does nothing without a desktop, where a text browser would take over the terminal."""
    desktop = any(os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    if desktop or sys.platform in ("darwin", "win32"):
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
