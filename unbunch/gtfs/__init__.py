"""Turns a GTFS feed into a network, and back."""

from unbunch.gtfs.importer import import_gtfs_with_notes
from unbunch.gtfs.versions import import_gtfs
from unbunch.gtfs.writer import write_gtfs

__all__ = ["import_gtfs", "import_gtfs_with_notes", "write_gtfs"]
