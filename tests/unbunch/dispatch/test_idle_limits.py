"""A limit that can have no effect on the network is named, and one that can is not."""

from dataclasses import replace

import pytest

from tests.networks import START_S, network_of, pattern, trips_of
from unbunch.core.network_index import index_network
from unbunch.dispatch.idle_limits import idle_limits
from unbunch.dispatch.limits_file import BUILT_IN, read_limits
from unbunch.network.model import Frequency, Trip

# R runs every 5 minutes in blocks, F by frequency, and H every half hour. All start at 08:00.
NETWORK = network_of(
    [pattern(range(4 * route, 4 * route + 4), route) for route in range(3)],
    [
        *(replace(trip, block_id="b") for trip in trips_of(0, 4)),
        Trip("F", 1, 1, 0, 0.0, frequencies=(Frequency(START_S, START_S + 3600, 300),)),
        *trips_of(2, 3, "H", headway_s=1800),
    ],
    routes=("R", "F", "H"),
)


def warnings(tmp_path, text):
    (tmp_path / "limits.toml").write_text(text)
    return idle_limits(index_network(NETWORK, read_limits(tmp_path / "limits.toml", NETWORK)))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[routes.F]\nmax_lateness_s = 60", "max_lateness_s of route 'F' has no effect: the trips"),
        ("[routes.H]\nmin_layover_s = 60", "min_layover_s of route 'H' has no effect: no block_id"),
        ("[defaults]\nmax_stop_hold_s = 90", "defaults.max_stop_hold_s has no effect: it can only"),
        ("[routes.H]\nmax_early_departure_s = 60", "always over 12 minutes apart"),
        ("[routes.H]\nmax_hold_s = 90", "always over 25 minutes apart"),
        ('[defaults]\nhours = ["18:00-07:59"]', "defaults.hours has no time at which a bus runs"),
        ('[routes.R]\nhours = ["08:19-09:00"]', "hours of route 'R' has no time"),
        ("[defaults]\nmax_hold_s = 2", "defaults.max_hold_s"),
        ("[routes.R]\nmin_break_s = 3", "is only 3 seconds"),
        (
            '[defaults]\ncontrol_stops = "terminals"\n[stops.S1]\nmax_hold_s = 30',
            "max_hold_s of stop 'S1' has no effect",
        ),
        (
            '[routes.R]\ncontrol_stops = "terminals"\nmax_hold_s = 90\nmax_terminal_hold_s = 99',
            "max_hold_s of route 'R' has no effect: only terminals",
        ),
    ],
)
def test_a_setting_that_cannot_act_is_named_with_its_cause(tmp_path, text, said):
    (warning,) = warnings(tmp_path, text)
    assert said in warning


@pytest.mark.parametrize(
    "text",
    [
        *BUILT_IN.values(),
        "[defaults]\nmax_lateness_s = 60\nmin_layover_s = 60\nmax_early_departure_s = 60",
        "[defaults]\nmax_hold_s = 120\nmax_stop_hold_s = 90",
        "[routes.H]\nmin_layover_s = 60\nmin_break_s = 60",
        '[routes.R]\nhours = ["08:17-09:00"]',
        '[routes.R]\nhours = ["22:00-08:01"]',
        "[routes.F]\ncontrol_stops = []\nmax_lateness_s = 60",
        "[stops.S1]\nmax_hold_s = 30",
    ],
)
def test_a_setting_that_acts_somewhere_or_switches_advice_off_is_not(tmp_path, text):
    assert warnings(tmp_path, text) == []
