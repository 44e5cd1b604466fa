from tests.service.calls import metric, post
from tests.service.line import bunched_pair, event


def test_each_simulation_has_a_fleet_of_its_own(http):
    leader, follower = bunched_pair()
    post(http, [leader], simulation_id="a")
    [alone] = post(http, [follower], simulation_id="b")
    [live] = post(http, [follower])
    [led] = post(http, [follower], simulation_id="a")
    assert led["forward_headway_s"] <= 40
    assert alone == live != led


def test_the_wall_clock_refuses_a_simulation(start):
    response = start(clock="wall").post("/v1/events", json={"events": [], "simulation_id": "a"})
    assert response.status_code == 422
    assert "--clock events" in response.text


def test_only_an_idle_simulation_expires(http, real_time):
    post(http, [event(0), event(1)], simulation_id="idle")
    post(http, [event(0)], simulation_id="busy")
    real_time.now += 899
    post(http, [], simulation_id="busy")
    assert metric(http, "unbunch_simulations") == 2
    real_time.now += 1
    assert metric(http, "unbunch_simulations") == 1
    assert metric(http, "unbunch_buses_tracked", fleet="simulation") == 1


def test_a_simulation_past_the_limit_waits_until_another_is_idle(http, real_time):
    for n in range(128):
        post(http, [], simulation_id=n)
    refused = http.post("/v1/events", json={"events": [], "simulation_id": "new"})
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "60")
    post(http, [], simulation_id=0)
    real_time.now += 60
    post(http, [], simulation_id="new")
    assert metric(http, "unbunch_simulations") == 128
