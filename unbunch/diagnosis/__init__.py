"""Finds where, when and why recorded service was irregular."""
