from dataclasses import replace

import pytest

from tests.caches import BASIS
from tests.networks import line_network
from training.fit.demand_prior import with_demand_prior
from unbunch.embeddings.cache import Cache, CachedStop

TAGS = {"S0": "network:terminal", "S1": "volume:busy", "S2": "network:transfer"}
CACHE = Cache(
    "made-up",
    {id_: CachedStop("", (tag,), "model", "", "", (0.0,) * 8) for id_, tag in TAGS.items()},
    BASIS,
)


def line_with(source="assumed", boarding=(1.0, 1.0, 1.0, 1.0, 0.0)):
    line = line_network(stops=5)
    demand = replace(line.patterns[0].demand, source=source, boarding=boarding)
    return replace(line, patterns=(replace(line.patterns[0], demand=demand),))


def test_twice_as_many_board_at_terminals_and_transfer_points():
    assert with_demand_prior(line_with(), CACHE) == line_with(boarding=(2, 1, 2, 1, 0))


@pytest.mark.parametrize(
    "line", [line_with("counted"), line_with("scenario"), line_with(boarding=(2, 1, 2, 1, 0))]
)
def test_demand_that_is_known_edited_or_spread_already_is_left_alone(line):
    assert with_demand_prior(line, CACHE) == line
