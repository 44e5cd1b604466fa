"""The DQN's constants. The paper gives the reward's three terms; all the values are our choice."""

from dataclasses import dataclass
from enum import StrEnum

from unbunch.bundle.inputs import EMBEDDING, POSITION, SPACING


class Inputs(StrEnum):
    """What the network knows of the stop, beside the two spacings."""

    SPACING = "spacing"
    STOP_ID = "stop-id"
    SEMANTIC = "semantic"

    @property
    def features(self) -> tuple[str, ...]:
        return SPACING + {"spacing": (), "stop-id": (POSITION,), "semantic": EMBEDDING}[self]


@dataclass(frozen=True)
class Settings:
    inputs: Inputs = Inputs.SEMANTIC
    seed: int = 0
    days: int = 45
    updates: int = 250
    """After each day."""
    batch: int = 256
    memory: int = 30_000
    """Transitions that are kept."""
    learning_rate: float = 1e-3
    """It falls to 0 over the run."""
    discount: float = 0.8
    """From one stop to the next."""
    target_every: int = 100
    first_epsilon: float = 1.0
    last_epsilon: float = 0.05
    """It is reached after a third of the days."""
    bunching_penalty: float = 2.0
    hold_cost: float = 0.2
    """Of the longest hold. The spacing term is 1 for a bus that is a whole spacing out of place."""

    def epsilon(self, day: int) -> float:
        left = max(1.0 - 3.0 * day / self.days, 0.0)
        return self.last_epsilon + left * (self.first_epsilon - self.last_epsilon)
