"""Intake: ids, dates, retries and ordering, around the shared core."""
