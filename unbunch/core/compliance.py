"""What it is for a driver to follow a hold, for the model, the console and the reports alike."""

from unbunch.core.kernel import kernel

CHECKED_HOLD_S = 10.0
"""A shorter hold cannot be told from the time that it takes to close the doors."""
FOLLOWED_SHARE = 0.5


@kernel
def has_followed(hold_s: float, waited_s: float) -> bool:
    """`waited_s` is from when the bus was ready until it left."""
    return waited_s >= FOLLOWED_SHARE * hold_s
