"""A bus line in the standard library alone, run with and without a service's advice.

python -c "from unbunch import *; save_network(build_line([90] * 20, 300, 40), 'line.json')"
unbunch serve --network line.json &
python own_simulator.py http://127.0.0.1:8000
"""

import heapq
import json
import random
import sys
import uuid
from statistics import pstdev
from urllib.request import Request, urlopen

MIDNIGHT = 1_767_225_600  # 1 January 2026, in POSIX seconds.
STOPS, HEADWAY_S, BOARDING_S_PER_S = 21, 300, 0.1
TRIPS = range(96, 120)  # Trip n leaves n headways after midnight: these from 08:00 to 10:00.


def advise(url: str, simulation_id: str, event: dict[str, object]) -> float:
    """The seconds to hold. Each `simulation_id` has a fleet and a clock of its own."""
    body = json.dumps({"simulation_id": simulation_id, "events": [event]}).encode()
    with urlopen(Request(f"{url}/v1/events", body, {"Content-Type": "application/json"})) as answer:
        return float(json.load(answer)["decisions"][0]["hold_s"])


def simulate(url: str | None) -> float:
    """The standard deviation of headways at the last stop where riders board."""
    name, left, headways = uuid.uuid4().hex, dict[int, float](), []
    due = [(MIDNIGHT + HEADWAY_S * float(trip), trip, 0, "ready") for trip in TRIPS]
    while due:
        time, trip, stop, kind = heapq.heappop(due)
        if kind == "arrival":  # A longer gap leaves more riders, who take longer to board.
            gap_s = max(time - left.get(stop, time - HEADWAY_S), 0)
            heapq.heappush(due, (time + BOARDING_S_PER_S * gap_s, trip, stop, "ready"))
            continue
        ids = {"vehicle_id": f"bus{trip}", "trip_id": str(trip), "stop_id": str(stop)}
        hold_s = advise(url, name, {"type": "ready", "time": time, **ids}) if url else 0.0
        if stop < STOPS - 2:
            drive_s = random.Random(trip * STOPS + stop).uniform(40, 80)
            heapq.heappush(due, (time + hold_s + drive_s, trip, stop + 1, "arrival"))
        elif stop in left:
            headways.append(time + hold_s - left[stop])
        left[stop] = time + hold_s
    return pstdev(headways)


if __name__ == "__main__":
    print(
        f"Headways vary by {simulate(None):.0f} s, and by {simulate(sys.argv[1]):.0f} s with advice"
    )
