"""Keeps the trips that a feed has cancelled, and the stops that it has closed, as it lists them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from google.transit import gtfs_realtime_pb2 as pb

from service.errors import ApiError
from service.holding import HoldingService
from service.slices import PAUSE_S, Steps
from unbunch.control.clocks import STALE_S
from unbunch.control.schedule import Schedule
from unbunch.dispatch.commands import UNDO, Command, FeedName, RunName
from unbunch.positions.skipped_stops import SkippedStops, Skips, read_skips, skipped_stops
from unbunch.positions.trip_changes import CAUSES, TripChanges, cancelled_runs, read_changes

SENDER = "GTFS-Realtime feed"
"""In the journal, in place of a key's name."""
OBEYED_AT_ONCE = 20
"""Commands that share a sync. Requests are answered in between."""
MIRROR_LAG_S = 900.0
"""A message up to this much older than the newest is a lagging mirror's, and is passed over."""


class FeedCommands:
    """A change in the feed is obeyed at once.

    A change by another replica, which may have read a newer message, is left for STALE_S.
    Otherwise the two would undo each other's work at every poll.
    """

    def __init__(self, service: HoldingService, feed: FeedName) -> None:
        self._service, self._feed = service, feed
        self.changes: TripChanges | None = None
        """None until the feed has said anything, and nothing is withdrawn until then."""
        self._counted = True
        self._skips: list[Skips] = []
        self._obeyed: set[Command] | None = None
        self._differing_since_s: dict[Command, float] = {}
        self._count_dropped = service.metrics.drop_counter("cancellation", (*CAUSES, "refused"))

    async def read(self, message: pb.FeedMessage) -> None:
        if not message.HasField("header"):
            return
        new = await asyncio.to_thread(read_changes, message, self.changes)
        newest_s = self.changes.time_s if self.changes else None
        if not (newest_s and new.time_s and 0 < newest_s - new.time_s < MIRROR_LAG_S):
            self._skips = await asyncio.to_thread(read_skips, message, self._skips)
            self.changes, self._counted = new, False

    async def deliver(self) -> None:
        if self.changes is None:
            return
        live, names = self._service.live, (name for _, name in self.changes.cancelled)
        listed, dropped = await asyncio.to_thread(
            cancelled_runs, names, live.schedule, self.changes.time_s, live.now()
        )
        deleted = (name for id_, name in self.changes.cancelled if id_ in self.changes.deleted)
        runs, _ = cancelled_runs(deleted, live.schedule, self.changes.time_s, live.now())
        self._service.agency.deleted[self._feed] = runs
        if not self._counted:
            self._count_dropped(dropped)
            self._counted = True
        skipped = await asyncio.to_thread(
            skipped_stops, self._skips, live.schedule, self.changes.time_s, live.now()
        )
        with suppress(ApiError):  # The store is down, so the next poll does it.
            steps = self._obey(listed, skipped, live.schedule)
            while await self._service.together(lambda: len(list(islice(steps, OBEYED_AT_ONCE)))):
                await asyncio.sleep(PAUSE_S)

    def _obey(
        self, cancelled: set[RunName], skipped: dict[RunName, SkippedStops], schedule: Schedule
    ) -> Steps[None]:
        commands, now_s = self._service.view(None).commands, self._service.real_time()
        own = {run: each for run, each in commands.skipping.items() if each.source == self._feed}
        standing = {*commands.cancelled_by[self._feed].values(), *own.values()}
        listed = {Command("cancel_trip", None, *run, source=self._feed) for run in cancelled}
        listed.update(
            closure
            for run, stops in skipped.items()
            if run in own or run not in commands.skipping  # Or the other feed has closed them.
            if (closure := self._closure(run, stops, own.get(run), schedule))
        )
        kept_running = {
            Command("cancel_trip", None, *r, source=self._feed) for r in commands.overruled
        }
        differing = (listed - kept_running) ^ standing
        since_s = {each: self._differing_since_s.get(each, now_s) for each in differing}
        self._differing_since_s = since_s
        changed = differing if self._obeyed is None else listed ^ self._obeyed
        replaced = {(each.type, each.run) for each in listed}
        for each in sorted(differing, key=repr):
            if each in changed or now_s - since_s[each] >= STALE_S:
                if each in listed:
                    self._command(each)
                elif (each.type, each.run) not in replaced:
                    self._command(replace(each, type=UNDO[each.type]))
                del since_s[each]
                yield
        self._obeyed = listed

    def _closure(
        self, run: RunName, stops: SkippedStops, standing: Command | None, schedule: Schedule
    ) -> Command | None:
        """Stops that the bus has passed stay closed, since it may not have reported since."""
        network, sequences = schedule.network, schedule.timing(stops.trip).stop_sequence
        closed = standing.stop_sequences or () if standing else ()
        passed = (at for at in range(stops.listed_from) if sequences[at] in closed)
        if not (positions := sorted(stops.positions.union(passed))):
            return None
        pattern = network.patterns[stops.trip.pattern].stops
        return Command(
            "close_stops",
            None,
            *run,
            source=self._feed,
            stop_ids=[network.stops[pattern[at]].id for at in positions],
            stop_sequences=tuple(sequences[at] for at in positions),
        )

    def _command(self, command: Command) -> None:
        try:
            self._service.obey(command, None, SENDER)
        except ApiError as error:
            if error.status >= 500:
                raise
            if command.type == "cancel_trip":
                self._count_dropped({"refused": 1})
