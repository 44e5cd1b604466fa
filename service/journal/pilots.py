"""Keeps in a journal's header which pilots it has followed, so that none is changed unnoticed."""

from collections.abc import Mapping
from datetime import date

import msgspec

from service.journal.store import Journal
from unbunch.core.tables import DAY_S, NEVER
from unbunch.errors import JournalError, PilotError
from unbunch.pilot.plan import PilotPlan, parse_plan, plan_text

HEADER_KEY = "pilots"


class FollowedPlan(msgspec.Struct):
    """Times are real ones. Dates are the fleet's, and None while its clock has no time."""

    plan_id: str
    plan: str
    adopted_s: float
    adopted_on: date | None
    ended_s: float | None = None
    ended_on: date | None = None


class PilotLog:
    """The last plan is in force until it is ended, however long after its last day."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._stored = journal, ""
        self.followed: list[FollowedPlan] = []
        self.plan: PilotPlan | None = None
        self.refresh(journal.header())

    def refresh(self, header: Mapping[str, str]) -> None:
        """Another replica may have changed the header, and a Redis may have lost it."""
        stored = header.get(HEADER_KEY, "")
        if self._stored and not stored and header:
            self._journal.write_header({HEADER_KEY: self._stored})
        elif stored and stored != self._stored:
            self._take(stored)

    def withholds(self, route_id: str | None, day: date | None) -> bool:
        return self.plan is not None and not self.plan.arms.get((route_id, day))

    def change(self, plan: PilotPlan | None, end: bool, now_s: float, today: date | None) -> None:
        """With `end`, stop following the plan in force, unless it is `plan`. Then follow `plan`."""
        if plan == self.plan or not (plan or end):
            return
        name, followed = self._journal.name, list(self.followed)
        if plan and any(each.plan_id == plan.id for each in followed):
            raise PilotError(f"the journal {name} has ended pilot {plan.id}: draw a new plan")
        if self.plan and not end:
            raise PilotError(
                f"the journal {name} follows another plan, {self.plan.id}, from "
                f"{self.plan.dates[0]} to {self.plan.dates[-1]}: give that one, "
                "or add --end-pilot to give it up"
            )
        if self.plan:
            followed[-1] = msgspec.structs.replace(followed[-1], ended_s=now_s, ended_on=today)
        if plan:
            followed.append(FollowedPlan(plan.id, plan_text(plan), now_s, today))
        stored = msgspec.json.encode(followed).decode()
        self._journal.write_header({HEADER_KEY: stored})
        self._take(stored)

    def retain_from_s(self, usual_s: float) -> float:
        """A pilot's entries are kept together, as if all were stored when it was ended."""
        kept = (each for each in self.followed if (each.ended_s or NEVER) >= usual_s)
        return min([usual_s, *(each.adopted_s - DAY_S for each in kept)])

    def record_of(self, plan: PilotPlan) -> FollowedPlan:
        for each in self.followed:
            if each.plan_id == plan.id:
                return each
        others = ", ".join(each.plan_id for each in self.followed)
        raise PilotError(
            f"the journal {self._journal.name} never followed plan {plan.id}: "
            + (f"it followed {others}" if others else "its service was not given --pilot")
        )

    def _take(self, stored: str) -> None:
        source = f"the plan in the journal {self._journal.name}"
        try:
            followed = msgspec.json.decode(stored, type=list[FollowedPlan])
            in_force = [each.plan.encode() for each in followed if each.ended_s is None]
            self.plan = parse_plan(in_force[-1], source) if in_force else None
        except (ValueError, PilotError) as error:
            raise JournalError(f"cannot read {source}: {error}") from None
        self.followed, self._stored = followed, stored
