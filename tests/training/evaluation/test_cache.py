"""A cached result is lost by an edit to the code that decided it, and by no other edit."""

import inspect
import shutil
from pathlib import Path

import pytest

from sumo_bridge.building.traffic import plan_vehicles
from tests.networks import line_network
from training.audit.calibration import Calibration, calibrate
from training.dqn.cli import dqn
from training.evaluation import cache, jobs
from training.evaluation.cli import evaluate
from training.evaluation.episodes import plan_jobs
from training.evaluation.specs import EpisodeSpec, Simulator, hash_network
from training.fit.cli import fit
from training.fit.learning import adapt
from training.fit.stages import training_key
from training.general.evolution import evolve
from training.h2o.cli import h2o
from training.simulator.simulation import Simulation
from training.tuning.search import Search, search_rule
from unbunch import Controller
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.rules import Rule
from unbunch.core.transforms import Transforms
from unbunch.policies import load_policy
from unbunch.pool import run_jobs
from unbunch.results.comparison import compare
from unbunch.results.measures import measure
from unbunch.results.report import write_results
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions

ROOT = Path(__file__).parents[3]
LINE, SPECS = hash_network(line_network()), (EpisodeSpec(1, Conditions()),)
IN_FAST_SIMULATOR = {"fast", "search", "fit"}
ALL = {*IN_FAST_SIMULATOR, "sumo"}


def keys(line=LINE):
    cache.code_digest.cache_clear()
    return {
        **{each.value: plan_jobs(line, each, ["welfare"], SPECS)[0].key for each in Simulator},
        "search": Search(line, Calibration(), "welfare", SPECS).key,
        "fit": training_key(line, load_policy("none", LINE.network), SPECS, 1),
    }


def changed(before):
    return {name for name, key in keys().items() if key != before[name]}


@pytest.fixture(scope="module")
def installed():
    return keys()


@pytest.fixture
def copy(tmp_path, monkeypatch, installed):
    """The keys are made from this copy of the source."""
    for package in ("unbunch", "sumo_bridge", "training"):
        ignored = shutil.ignore_patterns("__pycache__", "*.json")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=ignored)
    monkeypatch.setattr(cache, "_SOURCE_ROOT", tmp_path)
    yield tmp_path
    cache.code_digest.cache_clear()


def edit(copy, definition):
    with (copy / Path(inspect.getfile(definition)).relative_to(ROOT)).open("a") as source:
        source.write("EDITED = True\n")


@pytest.mark.parametrize(
    ("definition", "lost"),
    [
        (Controller, ALL),
        (Rule, ALL),
        (Transforms, ALL),
        (draw_day, ALL),
        (Simulation, IN_FAST_SIMULATOR),
        (calibrate, IN_FAST_SIMULATOR),
        (plan_vehicles, {"sumo"}),
        (search_rule, {"search"}),
        (adapt, {"fit"}),
        (evolve, {"fit"}),
    ],
)
def test_an_edit_loses_the_results_that_the_code_decided(copy, installed, definition, lost):
    edit(copy, definition)
    assert changed(installed) == lost


def test_an_edit_to_the_measures_loses_the_episodes(copy, installed):
    edit(copy, measure)
    assert changed(installed) >= {"fast", "sumo"}


def test_edits_to_commands_reports_and_other_learners_lose_nothing(copy, installed):
    for definition in (evaluate, fit, plan_jobs, run_jobs, compare, write_results, dqn, h2o):
        edit(copy, definition)
    assert changed(installed) == set()


def test_another_version_of_sumo_loses_only_its_episodes(monkeypatch, installed):
    assert cache.package_version("libsumo")
    monkeypatch.setattr(jobs, "package_version", lambda name: "0.1")
    assert changed(installed) == {"sumo"}


def test_other_limits_lose_every_result_but_keep_the_digest_that_datasets_store(installed):
    rules = OperatingRules({"R": RouteRules(control_stops=frozenset())})
    limited = hash_network(LINE.network, rules)
    assert not set(keys(limited).values()) & set(installed.values())
    assert limited.digest == LINE.digest
