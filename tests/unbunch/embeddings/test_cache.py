"""How a model gets its stops' embeddings from a cache."""

from dataclasses import replace

import pytest

from tests.caches import BASIS, cache_file, embedding_bundle
from tests.networks import line_network
from tests.reports import report
from unbunch import Controller, Situation, load_network
from unbunch.embeddings.cache import BUILT_IN_CACHES
from unbunch.errors import EmbeddingError
from unbunch.policies import load_policy


@pytest.fixture
def load(tmp_path):
    return lambda cache: Controller(line_network(), embedding_bundle(tmp_path), embeddings=cache)


def test_advice_uses_the_embedding_of_the_stop_that_it_is_for(load, tmp_path):
    controller = load(cache_file(tmp_path / "stops.json", {"S1": 1.5, "S2": -1.0}))
    events = [report(0, 0), report(0, 1), report(0, 1, type="departure")]
    answers = [(one.proposal_s, one.neutral_embedding) for one in controller.handle(events)]
    assert answers == [(20, True), (35, False), (10, False)]


def test_a_situation_is_looked_up_by_its_stop_id(load, tmp_path):
    controller = load(cache_file(tmp_path / "stops.json", {"S1": 1.5, "S19": 3.0}))
    given = [
        Situation(100, 500, 300, 300, 5, 70, 0.05, 0.3, stop_id=stop) for stop in ("S1", "?", None)
    ]
    assert [one.proposal_s for one in controller.decide(given)] == [35, 20, 20]


def test_a_cache_of_another_basis_is_refused(load, tmp_path):
    other = replace(BASIS, mean=(1.0,))
    with pytest.raises(EmbeddingError, match=f"basis {other.digest}, .* is {BASIS.digest}"):
        load(cache_file(tmp_path / "stops.json", {"S1": 1.0}, other))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"S1"', '"elsewhere"', "none of the stops"),
        ("place:housing", "place:castle", "stop 'S1' has the tag 'place:castle'"),
        ("place:housing", "place:work", "were edited: run `unbunch stops embed`"),
        ("place:housing", "volume:quiet", "two tags of one family"),
        ("[1.5, ", "[", "vector"),
        ("1.5", "NaN", "not valid JSON"),
        ('"format_version": 1', '"format_version": 2', "format version 2"),
    ],
)
def test_a_faulty_cache_is_refused_with_its_cause(load, tmp_path, old, new, message):
    path = cache_file(tmp_path / "stops.json", {"S1": 1.5})
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(EmbeddingError, match=message):
        load(path)


def test_a_model_of_another_basis_is_not_quietly_left_neutral_on_a_built_in(tmp_path):
    with pytest.raises(EmbeddingError, match="not that of campus-a's own"):
        Controller("campus-a", embedding_bundle(tmp_path))


def test_a_model_with_a_basis_by_family_places_the_tags_of_any_cache(tmp_path):
    cache = cache_file(tmp_path / "stops.json", {"S1": 1.5})
    vector = load_policy("dqn-campus", line_network(), cache).stops.vectors[1]
    # The stop has a place and is busy, and has no other tags.
    assert (vector[:3].all(), vector[3:].tolist()) == (True, [0, 1, 0, 0, 0])


@pytest.mark.parametrize("model", ["general", "dqn-campus"])
@pytest.mark.parametrize("name", BUILT_IN_CACHES)
def test_a_model_finds_every_stop_of_a_built_in_scenario_unless_told_not_to(name, model):
    network = load_network(name)
    assert load_policy(model, network).stops.known[:-1].all()
    assert not load_policy(model, network, "none").stops.vectors.any()
