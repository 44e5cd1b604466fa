"""Choosing the transforms' constants."""

from dataclasses import replace
from datetime import date

import pytest

from tests.networks import line_network
from training.fit.learning import choose_transforms
from training.fit.stages import Effort, Stages
from training.general.evolution import TRANSFORMS
from unbunch.network.model import Study
from unbunch.scenarios.scenario import Conditions


def test_a_reserve_that_changes_nothing_is_left_off():
    chosen = choose_transforms(TRANSFORMS, 90.0, lambda each: abs(each.floor_share - 0.5))
    assert (chosen.floor_share, chosen.balance_cap_s) == (0.5, 90)
    assert chosen.reserve_s == chosen.parent_reserve_s == 0


@pytest.mark.parametrize(("tail_s", "reserve_s"), [(0.0, 0), (900.0, 60)])
def test_last_buses_get_a_reserve_only_where_riders_come_after_them(tmp_path, tail_s, reserve_s):
    study = Study(date(2026, 3, 3), start_s=5 * 3600.0, horizon_s=12 * 3600.0, demand_tail_s=tail_s)
    network = replace(line_network(), study=study)
    stages = Stages(Conditions(drained=True), Effort(4, 0, 0), None, tmp_path, 1)
    assert stages.train(network).manifest.transforms.reserve_s == reserve_s
