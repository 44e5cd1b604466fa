from datetime import date

import pytest

from tests.written_visits import visits_as_written
from unbunch.cli import main
from unbunch.client import ServiceClient
from unbunch.launch import running_service
from unbunch.visits.replay import recorded_events, replay


def test_a_real_morning_is_advised_and_its_bunched_buses_are_held_longer(shared_data, tmp_path):
    folder, network = shared_data / "cta-route20", tmp_path / "network.json"
    with pytest.raises(SystemExit, match="0"):
        main(["network", "import", str(folder / "gtfs.zip"), "--out", str(network)])
    visits = visits_as_written(folder / "stop_visits.csv")
    assert len(visits) == 14_020

    events = recorded_events(visits.filter(service_date=date(2019, 9, 4)), "ready")
    with running_service(network, "welfare") as url, ServiceClient(url) as client:
        summary = replay(events, client.handle)

    assert summary.advised_share >= 0.95
    assert summary.bunched.mean_proposal_s > summary.gapped.mean_proposal_s
    assert summary.bunched.mean_hold_s > summary.gapped.mean_hold_s
