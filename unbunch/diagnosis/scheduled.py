"""Lists the visits that a route's timetable calls for on given dates."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from unbunch.network.calendar import calendars_on, day_start_s, day_types
from unbunch.network.demand import journey_shares
from unbunch.network.layout import NO_PLATFORM, lay_out
from unbunch.network.model import Network
from unbunch.network.timepoints import timepoints
from unbunch.network.timetable import build_timetable
from unbunch.results.headways import timepoint_flags


class Timetables:
    def __init__(self, network: Network) -> None:
        self.network, self.layout = network, lay_out(network)
        self._trips: defaultdict[int, list[int]] = defaultdict(list)
        for index, trip in enumerate(network.trips):
            self._trips[network.patterns[trip.pattern].route].append(index)
        layout = self.layout
        self.stops = pl.DataFrame(
            {
                "pattern_stop": np.arange(len(layout.stop)),
                "line": layout.line[layout.pattern],
                "pattern": layout.pattern,
                "position": layout.position,
                "last": np.roll(layout.position, -1) == 0,
                "stop": layout.stop,
                "platform": pl.Series(layout.platform).replace(NO_PLATFORM, None),
                "timepoint": timepoint_flags(layout, timepoints(network)),
                "boarding_share": np.concatenate(
                    [journey_shares(pattern).sum(axis=1) for pattern in network.patterns]
                ),
            }
        )
        """By pattern stop."""

    def visits(self, route: int, recorded: Mapping[date, set[int]]) -> pl.DataFrame:
        """`recorded` has each date's trips with a record. `origin_s` is the date's second 0."""
        by_calendars: dict[frozenset[int], pl.DataFrame] = {}
        frames = []
        for day, trips in sorted(recorded.items()):
            like = self._date_like(day, {self.network.trips[trip].calendar for trip in trips})
            if (running := calendars_on(self.network, like)) not in by_calendars:
                by_calendars[running] = self._visits_on(route, like)
            origin_s = day_start_s(day, self.network.timezone)
            frames.append(by_calendars[running].with_columns(service_date=day, origin_s=origin_s))
        return pl.concat(frames)

    def _date_like(self, day: date, calendars: set[int]) -> date:
        """The service advises on a trip that is out of its calendar, so a journal may have one."""
        if calendars & calendars_on(self.network, day):
            return day
        ranks = {
            days[0]: (len(calendars & running), len(days))
            for running, days in self._day_types.items()
        }
        return max(ranks, key=ranks.__getitem__, default=day)

    @cached_property
    def _day_types(self) -> dict[frozenset[int], list[date]]:
        return day_types(self.network)

    def _visits_on(self, route: int, day: date) -> pl.DataFrame:
        trips = self._trips[route]
        own = replace(self.network, trips=tuple(self.network.trips[n] for n in trips))
        timetable = build_timetable(own, self.layout, day)
        run, trip = timetable.run, timetable.trip[timetable.run]
        blocks = [None if each.frequencies else each.block_id for each in own.trips]
        return pl.DataFrame(
            {
                "scheduled_run": run,
                "trip": np.array(trips, dtype=np.int32)[trip],
                "block_id": pl.Series(blocks, dtype=pl.String).gather(trip),
                "start_s": timetable.start_s[run],
                "timetabled": timetable.timetabled[run],
                "trip_riders": timetable.riders[run],
                "due_arrival_s": timetable.arrival_s,
                "scheduled_s": timetable.departure_s,
                "target_s": timetable.forward_target_s,
                "mean_headway_s": timetable.mean_headway_s,
            }
        ).hstack(self.stops[timetable.pattern_stop])
