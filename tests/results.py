"""Made-up results and episodes, whose comparisons are easy to work out by hand."""

import numpy as np

from unbunch.results.columns import COLUMNS
from unbunch.results.measures import Episode


def results_of(model, y_s=0.0, completion=0.0, blocks=10, demands=(0.75, 1.0, 1.25)):
    """`y_s` and `completion` are changes from no control, broadcast by block and demand level.

    Without control Y is 1,000 s times the demand plus 100 s times the block, and completion 0.95.
    """
    y_s, completion = (np.broadcast_to(x, (blocks, len(demands))) for x in (y_s, completion))
    return [
        {column.key: 1.0 for column in COLUMNS}
        | {"model": model, "block": block, "demand": demand}
        | {"y_s": 1000 * demand + 100 * block + float(y_s[block, n])}
        | {"completion": 0.95 + float(completion[block, n])}
        for block in range(blocks)
        for n, demand in enumerate(demands)
    ]


def by_block(*changes):
    return np.array(changes, dtype=float)[:, None]


def episodes_of(scenario, results, late_s=0.0, hold_s=0.0):
    """Buses keep to the timetable, but for `late_s`. That and `hold_s` are broadcast by visit."""
    departure_s = scenario.timetable.departure_s + late_s
    hold_s = np.zeros_like(departure_s) + hold_s
    return [Episode(result, departure_s - hold_s, departure_s, hold_s) for result in results]
