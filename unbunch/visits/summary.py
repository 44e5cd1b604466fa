"""What a replay was advised, in figures."""

from collections import Counter
from dataclasses import dataclass, field

from unbunch.control.decisions import Decision, Reason, Status

BUNCHED = 0.5
"""A bus is bunched when its forward headway is under this share of the target."""
GAPPED = 1.5


@dataclass
class Advice:
    """Totals for one kind of bus."""

    events: int = 0
    total_proposal_s: float = 0.0
    total_hold_s: float = 0.0

    def add(self, decision: Decision) -> None:
        self.events += 1
        self.total_proposal_s += decision.proposal_s or 0.0
        self.total_hold_s += decision.hold_s

    @property
    def mean_proposal_s(self) -> float | None:
        return self.total_proposal_s / self.events if self.events else None

    @property
    def mean_hold_s(self) -> float | None:
        return self.total_hold_s / self.events if self.events else None


@dataclass
class Summary:
    outcomes: Counter[tuple[Status, Reason]] = field(default_factory=Counter)
    mid_route: int = 0
    mid_route_advised: int = 0
    bunched: Advice = field(default_factory=Advice)
    gapped: Advice = field(default_factory=Advice)
    first_rejections: dict[Reason, str] = field(default_factory=dict)
    """The service's own words, the first time that it gave each reason."""

    def add(self, decision: Decision, mid_route: bool) -> None:
        self.outcomes[decision.status, decision.reason] += 1
        self.mid_route += mid_route
        if decision.status is Status.REJECTED and decision.detail:
            self.first_rejections.setdefault(decision.reason, decision.detail)
        if not mid_route or decision.status is not Status.ADVISED:
            return
        self.mid_route_advised += 1
        headway_s, target_s = decision.forward_headway_s, decision.forward_target_s
        if headway_s is None or target_s is None:
            return
        if headway_s < BUNCHED * target_s:
            self.bunched.add(decision)
        elif headway_s > GAPPED * target_s:
            self.gapped.add(decision)

    @property
    def advised_share(self) -> float | None:
        """Of the mid-route events."""
        return self.mid_route_advised / self.mid_route if self.mid_route else None
