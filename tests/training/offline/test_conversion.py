"""What is worked out for a dataset of format 1 is what format 2 records."""

import numpy as np
import pytest

from tests.formats.samples import NETWORK, V1
from tests.networks import separate_network
from training.evaluation.specs import Simulator, hash_as_published, scenario_of
from training.offline.conversion import infer_context
from training.offline.dataset import load_dataset, read_manifest
from training.offline.process import published_conditions
from training.offline.recording import record_day
from training.offline.trajectory import CONTEXT
from unbunch import load_network
from unbunch.core.network_index import index_network
from unbunch.errors import TrainingError
from unbunch.scenarios.day import draw_day

UNRECORDED = ("leader_gap", "second_gap", "leader_load", "follower_load")


def test_on_lines_that_run_alone_the_trips_and_features_are_recovered():
    scenario = scenario_of(hash_as_published(separate_network(routes=2, stops=8, trips=6)))
    day = draw_day(scenario, 1, published_conditions(1.0))
    episode, _ = record_day(day, "random-short", Simulator.FAST)
    inferred = infer_context(episode, scenario.network_index)
    pairs = set(zip(inferred[:, 0], episode.context[:, 0], strict=True))
    assert len(pairs) == len(np.unique(inferred[:, 0])) == len(np.unique(episode.context[:, 0])) > 9
    for column, name in enumerate(CONTEXT):
        if name not in ("vehicle", *UNRECORDED):
            assert inferred[:, column] == pytest.approx(episode.context[:, column], abs=1e-3), name


def test_rows_about_stops_that_the_network_lacks_are_refused():
    (episode,) = load_dataset(V1 / "dataset", read_manifest(V1 / "dataset")).episodes()
    with pytest.raises(TrainingError, match="a stop 6 on a line 5"):
        infer_context(episode, index_network(load_network(NETWORK)))
