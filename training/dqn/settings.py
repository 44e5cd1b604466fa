"""The DQN's constants. The paper gives the reward's three terms; all the values are our choice."""

from dataclasses import dataclass
from enum import StrEnum

from unbunch.bundle.inputs import EMBEDDING, POSITION, SPACING

TIMES = ("forward_gap", "backward_gap", "no_leader", "no_follower", "trip_allowance_used")
"""The headways, and how near the trip is to the default cap on its holds."""


class Preset(StrEnum):
    """What the network sees of the other buses, and is rewarded for."""

    TIME = "time"
    """Time headways as well as distances, a reward in time, and the service's default guards."""
    PAPER = "paper"
    """Distances alone, a reward in distance, and no guards."""

    @property
    def features(self) -> tuple[str, ...]:
        return SPACING + TIMES if self is Preset.TIME else SPACING


class StopInputs(StrEnum):
    """What the network knows of the stop."""

    SPACING = "spacing"
    STOP_ID = "stop-id"
    SEMANTIC = "semantic"

    @property
    def features(self) -> tuple[str, ...]:
        return {"spacing": (), "stop-id": (POSITION,), "semantic": EMBEDDING}[self]


@dataclass(frozen=True)
class DqnSettings:
    preset: Preset = Preset.TIME
    inputs: StopInputs = StopInputs.SEMANTIC
    seed: int = 0
    days: int = 60
    updates: int = 100
    """After each day."""
    batch: int = 256
    memory: int = 30_000
    """Transitions that are kept."""
    learning_rate: float = 1e-3
    """It falls to 0 over the run."""
    discount: float = 0.8
    """From one stop to the next."""
    target_every: int = 50
    first_epsilon: float = 1.0
    last_epsilon: float = 0.05
    """It is reached after a third of the days."""
    bunching_penalty: float = 2.0
    hold_cost: float = 0.05
    """Of the longest hold. The first term is 1 where the gaps differ by a whole headway."""
    drift_cost: float = 0.1
    """In the reward in time, of each gap that is a whole headway from the usual one."""
    behind_cost: float = 0.2
    """In the reward in time, the extra weight of a difference whose longer gap is behind."""

    @property
    def features(self) -> tuple[str, ...]:
        return self.preset.features + self.inputs.features

    def epsilon(self, day: int) -> float:
        left = max(1.0 - 3.0 * day / self.days, 0.0)
        return self.last_epsilon + left * (self.first_epsilon - self.last_epsilon)


PRESETS = {
    Preset.TIME: DqnSettings(),
    Preset.PAPER: DqnSettings(Preset.PAPER, days=45, updates=250, target_every=100, hold_cost=0.2),
}
