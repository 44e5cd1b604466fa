"""The fast simulator, learners, tuning and evaluation runs."""
