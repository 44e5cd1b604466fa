"""Keeps in a journal's header what it last lost, for every replica and through restarts."""

from collections.abc import Mapping
from contextlib import suppress

from unbunch.core.tables import DAY_S

LOSS, LOSS_TIME, WAITING = "loss", "loss_s", "waiting"


class Losses:
    def __init__(self) -> None:
        self.last = ""
        """What was lost, in words."""
        self.last_s = 0.0
        """When that was found, or 0."""
        self.waiting = ""
        """The loss for which every route is paused, until a dispatcher resumes them all."""

    def take(self, header: Mapping[str, str]) -> None:
        """All of the header, or the part that has just been written."""
        self.last, self.waiting = header.get(LOSS, self.last), header.get(WAITING, self.waiting)
        with suppress(KeyError, ValueError):
            self.last_s = float(header[LOSS_TIME])

    def warnings(self, now_s: float) -> list[str]:
        if self.waiting:
            return [
                "holding is paused until a dispatcher checks the standing commands and resumes "
                f"every route: the journal may have lost a command, since {self.waiting}"
            ]
        recent = self.last and now_s - self.last_s < DAY_S
        return [f"the journal was damaged: {self.last}"] if recent else []


def loss_header(loss: str, at_s: float, waiting: bool) -> dict[str, str]:
    return {LOSS: loss, LOSS_TIME: str(at_s)} | ({WAITING: loss} if waiting else {})
