"""The `general` actor: one small network for every route."""

from pathlib import Path

VOCABULARY_CACHE = Path(__file__).with_name("vocabulary.json")
"""From `unbunch stops vocabulary`. Named here, since `stops` runs without the simulator's extra."""
