"""What a bunch and a gap are, on the console, in reports and in training alike.

Both are judged against the usual headway at that stop and hour, and not against the timetable's
gap before that one trip: riders get nothing from two buses that are planned to run together.
"""

from typing import Literal

BUNCHED_SHARE = 0.25
"""A bus is bunched when its headway is under this share of the usual one."""
GAP_HEADWAYS = 2.0
"""A gap is a headway of over this many usual ones."""

Spacing = Literal["bunched", "even", "gapped"]


def spacing_of(headway_s: float, usual_s: float, bunched_share: float = BUNCHED_SHARE) -> Spacing:
    if headway_s < bunched_share * usual_s:
        return "bunched"
    return "gapped" if headway_s > GAP_HEADWAYS * usual_s else "even"
