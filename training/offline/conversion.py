"""Works out the context that an episode of dataset format 1 lacks, from its rows and the network.

The rows do not say which bus they are about, so buses are taken to reach each stop in the order in
which they left the last. Nor do they have other lines' buses, so every line is taken to run alone.
"""

import heapq
from collections import defaultdict
from itertools import count

import numpy as np

from training.offline.trajectory import Trajectory, context_of
from unbunch.arrays import Flags, Singles
from unbunch.bundle.batch import ROW, hold_of
from unbunch.core.network_index import NetworkIndex
from unbunch.core.observation import Observation
from unbunch.core.tables import PatternStop
from unbunch.errors import TrainingError

Row = dict[str, float]


def infer_context(episode: Trajectory, network_index: NetworkIndex) -> Singles:
    rows = [dict(zip(ROW, values, strict=True)) for values in episode.rows.tolist()]
    times_s = np.cumsum(episode.elapsed_s) - episode.elapsed_s
    lines = _stops_by_line(network_index)
    for row in rows:
        if row["stop"] >= len(lines.get(int(row["service"]), ())):
            raise TrainingError(
                f"the dataset has a stop {row['stop']:g} on a line {row['service']:g}, "
                f"which {network_index.network.name!r} does not have"
            )
    vehicles = _follow_buses(rows, times_s.tolist(), lines)
    contexts, riders_per_s = [], defaultdict[int, float](float)
    for row, vehicle, followed in zip(rows, vehicles, has_follower(episode.rows), strict=True):
        stops = lines[int(row["service"])]
        if eligible := stops[int(row["stop"])].eligible:
            riders_per_s[vehicle] = row["arrival_rate"] / eligible
        obs = _observe(row, stops, riders_per_s[vehicle], bool(followed))
        obs.board_s = network_index.parameters.board_s
        obs.wait_weight = network_index.parameters.wait_weight
        contexts.append(context_of(obs, vehicle))
    return np.array(contexts, np.float32)


def has_follower(rows: Singles) -> Flags:
    """On the road or scheduled. Only where there is neither is the headway exactly its target."""
    row = dict(zip(ROW, rows.T, strict=True))
    scheduled = row["backward_headway_s"] != row["backward_target_s"]
    followed: Flags = scheduled | (row["follower_present"] == 1)
    return followed


def _stops_by_line(network_index: NetworkIndex) -> dict[int, list[PatternStop]]:
    """Those of the line's longest pattern, since a row does not name its own."""
    layout = network_index.layout
    edges = layout.first_pattern_stop
    return {
        int(layout.line[pattern]): network_index.pattern_stops[edges[pattern] : edges[pattern + 1]]
        for pattern in np.argsort(np.diff(edges), kind="stable")
    }


def _follow_buses(
    rows: list[Row], times_s: list[float], lines: dict[int, list[PatternStop]]
) -> list[int]:
    """A number for each row's trip."""
    coming = defaultdict[tuple[int, int], list[tuple[float, int]]](list)
    numbers, vehicles = count(), []
    for row, time_s in zip(rows, times_s, strict=True):
        line, position = int(row["service"]), int(row["stop"])
        queue = coming[line, position]
        vehicles.append(heapq.heappop(queue)[1] if queue else next(numbers))
        left_s = time_s + row["dwell_s"] + hold_of(row["action"])
        heapq.heappush(coming[line, lines[line][position].next_control], (left_s, vehicles[-1]))
    return vehicles


def _observe(
    row: Row, stops: list[PatternStop], riders_per_s: float, followed: bool
) -> Observation:
    position = int(row["stop"])
    here, forward_s, backward_s = (
        stops[position],
        row["forward_headway_s"],
        row["backward_headway_s"],
    )
    mean_s = max((row["forward_target_s"] + row["backward_target_s"]) / 2.0, 1.0)
    return Observation(
        first_stop=position == 0,
        has_leader=bool(row["leader_present"]),
        has_follower=followed,
        follower_on_road=bool(row["follower_present"]),
        forward_headway_s=forward_s,
        backward_headway_s=backward_s,
        mean_headway_s=mean_s,
        leader_headway_s=mean_s,
        second_backward_s=backward_s + mean_s,
        useful_forward_s=forward_s,
        useful_backward_s=backward_s,
        load=row["aboard"],
        capacity=row["capacity"],
        leader_load=row["aboard"] * row["leader_present"],
        follower_load=row["aboard"] * row["follower_present"],
        load_trend=riders_per_s * mean_s * (here.load_ahead - here.load),
        arrival_rate=row["arrival_rate"],
        downstream_rate=riders_per_s * here.downstream,
        ahead_rate=riders_per_s * here.ahead,
        progress=position / (len(stops) - 1),
    )
