"""Turns a GTFS feed into a network."""

from unbunch.gtfs.importer import import_gtfs, import_gtfs_with_notes

__all__ = ["import_gtfs", "import_gtfs_with_notes"]
