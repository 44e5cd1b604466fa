"""Searches for a better timetable with the buses that the agency has."""
