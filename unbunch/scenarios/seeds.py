"""The ranges of seeds, kept apart so that nothing is confirmed on a day that shaped it."""

TUNING_SEEDS = 500_000_000
"""Confirmation uses seeds below this. Tuning and calibration draw their days from here up."""
TRAINING_SEEDS = 1_000_000_000
"""Learners draw their networks and days from here up."""
