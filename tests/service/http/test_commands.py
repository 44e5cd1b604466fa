"""Commands over HTTP and through the client."""

from dataclasses import replace

import pytest

from tests.networks import DAY, EIGHT, two_way_network
from tests.reports import report
from tests.service.calls import command
from tests.service.console.conftest import serving
from unbunch import Command
from unbunch.client import ServiceClient
from unbunch.errors import ServiceError


@pytest.fixture
def http(start):
    http = start(network=two_way_network())
    http.service.handle([report(0, 4)], None)
    return http


def test_the_client_gives_a_command_and_reads_back_those_that_stand(http):
    spare = Command("assign_vehicle", trip_id="U3", vehicle_id="s", note="é", until=EIGHT + 900)
    with serving(http.app) as port, ServiceClient(f"http://127.0.0.1:{port}") as client:
        assert client.command(spare) == [replace(spare, service_date=DAY)]
        with pytest.raises(ServiceError, match="409: trip_id: bus s is assigned"):
            client.command(replace(spare, vehicle_id="t"))
        assert client.command(Command("unassign_vehicle", vehicle_id="s")) == []


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({"type": "hold_vehicle", "vehicle_id": "b0", "hold_s": 1e9}, 422, "hold_s"),
        ({"type": "close_stops", "stop_ids": []}, 422, "stop_ids"),
        ({"type": "close_stops", "stop_ids": ["S6", "S99"]}, 422, "stop_ids"),
        ({"type": "pause", "until": "2026-06-02T09:00:00"}, 422, "until"),
        ({"type": "remove_vehicle", "vehicle_id": "b0", "found": []}, 422, "found"),
        ({"type": "short_turn", "vehicle_id": "b0", "stop_id": "S2"}, 409, "stop_id"),
    ],
)
@pytest.mark.parametrize("path", ["/v1/commands", "/v1/commands/preview"])
def test_a_refused_command_names_its_field_and_is_not_journalled(http, path, body, status, field):
    before = http.service.fleet_store.fleets.entry_id
    refusal = http.post(path, json=body)
    assert (refusal.status_code, refusal.json()["detail"][0]["loc"]) == (status, ["body", field])
    assert http.service.fleet_store.fleets.entry_id == before
    assert command(http, "resume") == []
