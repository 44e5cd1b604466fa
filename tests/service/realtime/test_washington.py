"""Three hours of real positions, served as protobuf."""

import pytest

from benchmarks import realtime_wmata as wmata
from unbunch.gtfs import import_gtfs


@pytest.fixture(scope="module")
def recorded(shared_data):
    folder = shared_data / "wmata"
    return import_gtfs(folder / "gtfs.zip"), wmata.read_positions(folder)


@pytest.mark.parametrize("names_stops", [True, False])
def test_nineteen_stops_in_twenty_get_an_event(recorded, names_stops):
    network, positions = recorded
    published = positions if names_stops else list(map(wmata.stripped, positions))
    heard = wmata.listen(network, wmata.snapshots(published, 30))
    score = wmata.score(heard, wmata.last_seen_s(network, positions), wmata.departures_s(heard))
    assert score.stops > 3000
    assert score.coverage >= 0.95
    assert score.rejected == 0
