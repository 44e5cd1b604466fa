"""Every feature, worked out by hand for one bus and at the ends of its range."""

import math
from dataclasses import replace

import pytest

from unbunch.core.features import FORMULAS
from unbunch.core.observation import Observation

BUS = Observation(
    position=7,
    has_leader=True,
    has_follower=True,
    forward_headway_s=100,
    backward_headway_s=340,
    forward_target_s=180,
    backward_target_s=230,
    mean_headway_s=200,
    leader_headway_s=260,
    second_backward_s=500,
    third_backward_s=940,
    useful_forward_s=60,
    useful_backward_s=180,
    shared=0.4,
    forward_spacing=0.6,
    backward_spacing=1.7,
    load=64,
    capacity=80,
    leader_load=20,
    follower_load=40,
    load_trend=-6.9,
    board_s=3,
    arrival_rate=0.04,
    downstream_rate=0.72,
    ahead_rate=0.12,
    progress=0.35,
    lateness_s=90,
    next_lateness_s=60,
    end_lateness_s=210,
    timetabled=True,
    layover_s=120,
    control_share=0.25,
    variance_s=9,
    loss=0.06,
    wait_weight=2,
    max_hold_s=150,
    min_hold_s=30,
    trip_allowance_s=450,
    next_control_s=300,
    slack_s=60,
    early_s=90,
    compliance=0.6,
    trust=0.7,
)
# Equal gaps need (340 - 100) / 2 = 120 s on its own line, and (180 - 60) / 2 = 60 s to any bus.
# Those aboard cost 64 / (2 × 2 × (0.04 + 0.72 / 2)) = 40 s.
WORKED = {
    "welfare": (0.3 * 120 + 0.7 * 60 - 40) / 60,
    "own_evening": 1,
    "useful_evening": 0.5,
    "load_cost": 1 / 3,
    "forward_gap": -0.75,
    "backward_gap": 1.05,
    "leader_gap": 0.45,
    "second_gap": -0.3,
    "third_gap": 1.8,
    "useful_forward_gap": -1.05,
    "target_skew": 0.25,
    "log_headway": math.log(5 / 9),
    "no_leader": 0,
    "no_follower": 0,
    "follower_not_started": 1,
    "shared": 0.4,
    "load": 1.4,
    "leader_load": -0.25,
    "follower_load": 0.5,
    "load_trend": -0.2,
    "rate_here": 0.75,
    "rate_ahead": -2 / 3,
    "instability": 0.46,
    "progress": -0.3,
    "first_stop": 0,
    "lateness": 0.3,
    "layover_shortfall": 0.6,
    "few_controls": 0.75,
    "noise": 0.5,
    "loss": 0.3,
    "provisional": 0,
    "nearly_full": 0.2,
    "longest_hold": 0.6,
    "shortest_hold": 0.5,
    "trip_allowance_used": 0.5,
    "control_gap": 0.5,
    "late_start_risk": 0.8,
    "early_room": 0.75,
    "ignored_share": 1,
    "distrust": 0.3,
    "sparse_equalising": 78 / 120 / 2,
    "sparse_load_cost": 1 / 6,
    "sparse_lateness": 0.15,
    "sparse_leader_gap": 0.225,
    "sparse_second_gap": -0.15,
    "bunched_ahead": 0,
    "terminal_equalising": 0,
    "clockwork": 0,
    "regularity_first": 0,
    "punctuality_first": 0,
    "too_early": (-120 - 90) / 60,
    "gaining_time": 0.5,
    "late_room": (420 - 210) / 60,
    "past_saving": 0,
    "time_lost_ahead": 0.5,
    "punctual_lateness": 0.15,
    "punctual_earliness": 0,
    "punctual_start_risk": 0.4,
    # Half-way on it is 195 s late with a hold, give or take 60 + 30 √(9 × 0.65) = 132.56 s.
    "late_price": 0.5 * 200 / 132.56 / (1 + 0.5 * (225 / 132.56) ** 2) ** 2,
    "early_price": 0.5 * 200 / 132.56 / (1 + 0.5 * (315 / 132.56) ** 2) ** 2,
    "next_trip_price": (0.6 - 1 / 6)
    * 0.5
    * 200
    / 187.28
    / (1 + 0.5 * (360 / 187.28) ** 2) ** 2
    / 0.85,
    "room_here": 5.5,
    "timing_cost": 0,
    "branch_skew": 0,
    "forward_spacing": 0.6,
    "backward_spacing": 1.7,
    "stop_position": 7,
}
EXTREMES = [
    ({"priority": 0}, {"regularity_first": 1, "punctuality_first": 0, "punctual_lateness": 0}),
    ({"priority": 2, "lateness_s": -180}, {"punctuality_first": 1, "punctual_earliness": 1.5}),
    ({"priority": 2, "timetabled": False}, {"regularity_first": 1, "punctuality_first": 0}),
    ({"lateness_s": 690, "end_lateness_s": 600}, {"past_saving": 1, "late_room": -2}),
    # 19 of the 152 riders ahead come by the timetable, and each counts as two aboard.
    ({"timing_riders": 19}, {"timing_cost": 0.5, "load_cost": (64 + 38) / 64 / 3}),
    ({"skew_s": -240}, {"branch_skew": -1.2, "own_evening": 0}),
    ({"forward_headway_s": 170, "backward_headway_s": 240, "variance_s": 1}, {"clockwork": 0.375}),
    (
        {"backward_headway_s": 9000, "useful_backward_s": 9000},
        {"welfare": 3, "own_evening": 3, "useful_evening": 3, "backward_gap": 3},
    ),
    (
        {"forward_headway_s": 9000, "useful_forward_s": 9000},
        {"welfare": -3, "own_evening": -3, "useful_evening": -3, "forward_gap": 3},
    ),
    ({"load": 900}, {"load_cost": 3, "load": 2.6, "nearly_full": 1}),
    ({"load": 0}, {"load": -1, "nearly_full": 0, "load_trend": -2}),
    ({"load_trend": 500, "backward_target_s": 9000}, {"load_trend": 2, "target_skew": 2}),
    ({"mean_headway_s": 30, "forward_target_s": 900}, {"log_headway": -2, "target_skew": -2}),
    ({"mean_headway_s": 9000}, {"log_headway": 2}),
    ({"has_leader": False, "follower_on_road": True}, {"no_leader": 1, "follower_not_started": 0}),
    ({"has_follower": False}, {"no_follower": 1, "follower_not_started": 0}),
    ({"arrival_rate": 5}, {"rate_here": 2.5, "instability": 2.5}),
    ({"forward_headway_s": 25}, {"bunched_ahead": 0.75}),
    ({"first_stop": True}, {"first_stop": 1, "provisional": 0, "terminal_equalising": 78 / 120}),
    (
        {"next_control_s": 9000, "slack_s": -900},
        {"control_gap": 2, "sparse_load_cost": 1 / 3, "late_start_risk": 2},
    ),
    (
        {"next_control_s": 60, "trip_allowance_s": 900},
        {"control_gap": 0, "sparse_equalising": 0, "trip_allowance_used": 0},
    ),
    ({"provisional": True}, {"first_stop": 0, "provisional": 1}),
    ({"lateness_s": 900, "layover_s": 900}, {"lateness": 2, "layover_shortfall": 0}),
    ({"lateness_s": -900, "layover_s": -900}, {"lateness": -2, "layover_shortfall": 2}),
    ({"variance_s": 900, "loss": 1}, {"noise": 2, "loss": 2}),
    ({"forward_spacing": 9, "backward_spacing": 9}, {"forward_spacing": 4, "backward_spacing": 4}),
]


@pytest.mark.parametrize("name", FORMULAS)
def test_a_feature_has_its_worked_value(name):
    assert FORMULAS[name](BUS) == pytest.approx(WORKED[name], abs=1e-4)


@pytest.mark.parametrize(("changes", "values"), EXTREMES)
def test_features_stop_at_the_ends_of_their_ranges(changes, values):
    bus = replace(BUS, **changes)
    assert {name: FORMULAS[name](bus) for name in values} == pytest.approx(values, abs=1e-4)
