"""The scheduler's table: old and new running times, by hour and between timepoints."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from unbunch.scenarios.scenario import Scenario

KEY = ["pattern", "hour", "from_position", "to_position"]


def running_times(before: Scenario, after: Scenario) -> pl.DataFrame:
    """Each is the mean over the trips that start in that hour, and null where there are none.

    A row from the first stop to the last gives the whole trip.
    """
    old, new = (
        pl.DataFrame(_stretches(scenario), [*KEY, "taken_s"], orient="row")
        .group_by(KEY)
        .agg(
            pl.len().alias(f"{side}_trips"), (pl.mean("taken_s") / 60).round(1).alias(f"{side}_min")
        )
        for side, scenario in (("old", before), ("new", after))
    )
    table = old.join(new, KEY, "full", coalesce=True).sort(KEY)
    network, rows = before.network, []
    for index, hour, start, end, old_trips, old_min, new_trips, new_min in table.iter_rows():
        pattern = network.patterns[index]
        first, last = (network.stops[pattern.stops[at]] for at in (start, end))
        rows.append(
            {
                "route_id": network.routes[pattern.route].id,
                "direction_id": pattern.direction_id,
                "pattern": index,
                "hour": hour,
                "whole_trip": end - start == len(pattern.stops) - 1,
                "from_stop_id": first.id,
                "from_stop": first.name,
                "to_stop_id": last.id,
                "to_stop": last.name,
                "old_min": old_min,
                "new_min": new_min,
                "old_trips": old_trips or 0,
                "new_trips": new_trips or 0,
            }
        )
    return pl.DataFrame(rows, infer_schema_length=None).sort(
        "pattern", "hour", "whole_trip", maintain_order=True
    )


def _stretches(scenario: Scenario) -> Iterator[tuple[int, int, int, int, float]]:
    timetable = scenario.timetable
    starts_s = timetable.start_s.tolist()
    for pattern, start_s, timing in zip(
        timetable.pattern.tolist(), starts_s, timetable.timing, strict=True
    ):
        marks = [*scenario.network_index.timepoints[pattern], len(timing.arrival_s) - 1]
        for start, end in {*pairwise(marks), (0, marks[-1])}:
            taken_s = timing.arrival_s[end] - timing.departure_s[start]
            yield pattern, int(start_s // 3600), start, end, float(taken_s)
