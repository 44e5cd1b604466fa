"""One file's stop visits as its table gives them, before any other step of reading."""

import polars as pl

from unbunch.visits.cells import Reading
from unbunch.visits.files import plain_file
from unbunch.visits.notes import Notes
from unbunch.visits.stop_visits import STOP_VISITS, in_order, table_visits
from unbunch.visits.tables import open_table


def visits_as_written(path, timezone=None):
    reading = Reading(Notes(path.name), timezone)
    with open_table(plain_file(path), [STOP_VISITS], reading.notes) as table:
        return in_order(pl.concat(table_visits(table, STOP_VISITS, reading)), None, reading.notes)
