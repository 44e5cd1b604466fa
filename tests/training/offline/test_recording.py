import numpy as np
import pytest

from tests.networks import corridor_network, separate_network
from training.audit.calibration import Calibration
from training.evaluation.specs import Simulator, hash_as_published, scenario_of
from training.h2o.rollout import Rollout, SimulatedDays
from training.offline.process import published_conditions
from training.offline.recording import record_day
from unbunch.bundle.batch import POSITION, ROW, SIZE
from unbunch.network.model import Operations
from unbunch.network.store import load_network
from unbunch.scenarios.day import draw_day

PUNCTUAL = Operations(dispatch_sd_s=0.0, missed_trip_share=0.0)


def day_of(network, seed=1):
    return draw_day(scenario_of(hash_as_published(network)), seed, published_conditions(1.0))


@pytest.mark.parametrize("simulator", Simulator)
def test_decision_costs_add_up_to_the_ledger_and_fall_on_each_batchs_last(simulator):
    day = day_of(separate_network(routes=4, stops=6, trips=4, operations=PUNCTUAL))
    trajectory, account = record_day(day, "random-short", simulator)
    assert len(trajectory) == 4 * 5 * 4
    total_s = account.opening_cost_s + trajectory.cost_s.sum()
    assert total_s / account.riders == pytest.approx(account.y_s, rel=1e-12)
    early = trajectory.rows[:, POSITION] < trajectory.rows[:, SIZE] - 1
    assert early.sum() >= 12
    assert not trajectory.cost_s[early].any()
    assert not trajectory.elapsed_s[early].any()
    assert (trajectory.elapsed_s[~early] > 0).all()
    assert np.flatnonzero(trajectory.terminal).tolist() == [len(trajectory) - 1]


def test_twenty_buses_at_once_are_a_batch_of_sixteen_and_then_one_of_four():
    day = day_of(separate_network(routes=20, stops=3, trips=2, operations=PUNCTUAL))
    trajectory, _ = record_day(day, "no-hold", Simulator.FAST)
    assert trajectory.rows[:20, SIZE].tolist() == [16] * 16 + [4] * 4
    assert trajectory.rows[:20, ROW.index("service")].tolist() == [*range(20)]
    assert np.flatnonzero(trajectory.elapsed_s[:20]).tolist() == [19]


def test_the_online_stage_meets_the_same_process_as_the_dataset():
    network = corridor_network(stops=8, trips=5)
    recorded, account = record_day(day_of(network), "no-hold", Simulator.FAST)
    days, count = SimulatedDays(day_of(network).scenario, Calibration(), 1), len(recorded)
    online = Rollout(count + 10).run(days, lambda state, event: -1.0)
    assert (online.rows[:count] == recorded.rows).all()
    assert (online.elapsed_s[:count] == recorded.elapsed_s).all()
    assert np.flatnonzero(online.terminal).tolist() == [count - 1]
    total_s = account.opening_cost_s + online.cost_s[:count].sum()
    assert total_s / account.riders == pytest.approx(account.y_s)


def test_the_estimated_system_counts_follow_the_true_ones_on_city():
    trajectory, _ = record_day(day_of(load_network("city"), 10**9), "no-hold", Simulator.FAST)
    waiting, aboard = (
        trajectory.rows[:-1, ROW.index(f"system_{n}")] for n in ("waiting", "aboard")
    )
    estimated_s = (2 * waiting + aboard) * trajectory.elapsed_s[:-1]
    for part in np.array_split(np.arange(len(estimated_s)), 8)[1:-1]:
        assert estimated_s[part].sum() == pytest.approx(trajectory.cost_s[part].sum(), rel=0.2)
