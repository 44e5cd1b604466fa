"""A line built from a few numbers, and the example that drives the service on it."""

import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from unbunch import Controller, NetworkError, StopEvent, build_line, save_network
from unbunch.launch import running_service
from unbunch.network.demand import journey_shares
from unbunch.network.layout import lay_out
from unbunch.network.timetable import build_timetable

EXAMPLE = Path(__file__).parents[3] / "docs/examples/own_simulator.py"


def test_a_line_has_the_times_and_riders_that_it_was_given():
    network = build_line([60, 120, 90], 600, [30, 60, 0], 50, start_s=3600, end_s=5400)
    timetable = build_timetable(network, lay_out(network), date(2026, 1, 1))
    assert timetable.start_s.tolist() == [3600, 4200, 4800]
    assert timetable.departure_s[:4].tolist() == [3600, 3660, 3780, 3870]
    boardings = timetable.riders[0] * journey_shares(network.patterns[0]).sum(axis=1)
    assert boardings == pytest.approx([5, 10, 0, 0])
    assert network.routes[0].capacity == 50


def test_on_a_loop_a_bus_close_behind_another_is_held():
    controller, noon = Controller(build_line([100] * 9, 300, 60, loop=True)), 1_767_268_800
    passes = [
        (noon + start_s + 100 * n, bus, n)
        for bus, start_s in (("a", 0), ("b", 100), ("c", 500))
        for n in range(27)
    ]
    told = {
        (bus, n): controller.handle(
            [StopEvent("ready", at, bus, route_id="line", stop_id=str(n % 9))]
        )[0]
        for at, bus, n in sorted(passes)
    }
    assert told["b", 22].hold_s > 20
    assert told["a", 22].hold_s == 0


@pytest.mark.parametrize(
    "fault",
    [
        {"run_s": []},
        {"run_s": [60, 0]},
        {"headway_s": 5},
        {"riders_per_hour": [1, 2, 3]},
        {"capacity": 0},
    ],
)
def test_a_bad_number_is_named(fault):
    with pytest.raises(NetworkError, match=next(iter(fault))):
        build_line(**{"run_s": [60, 60], "headway_s": 300, "riders_per_hour": 30} | fault)


def test_the_example_evens_out_headways_with_the_standard_library_alone(tmp_path):
    save_network(build_line([90] * 20, 300, 40), tmp_path / "line.json")
    with running_service(str(tmp_path / "line.json")) as url:
        said = subprocess.check_output([sys.executable, "-I", "-S", EXAMPLE, url], text=True)
    unheld_s, held_s = map(int, re.findall(r"\d+", said))
    assert held_s < unheld_s * 2 / 3
