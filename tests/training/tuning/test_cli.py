from dataclasses import replace

from training.simulator.stage import set_stage, stage_day
from training.tuning.search import mean_objective_s
from unbunch.core.rules import DEFAULT_RULES
from unbunch.network.model import Holding
from unbunch.network.store import load_network, save_network
from unbunch.policies import rule_for
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario

SMALL = ["--blocks", 3, "--demand", 1, "--workers", 1]


def test_every_rule_ends_no_worse_than_its_defaults_or_no_control(unbunch, line, tmp_path):
    code, said = unbunch("tune", line, "--out", tmp_path / "tuned.json", *SMALL)
    tuned = load_network(tmp_path / "tuned.json")
    assert code == 0
    assert replace(tuned, holding=Holding()) == load_network(line)
    assert {*tuned.holding.rules, "none"} == DEFAULT_RULES.keys()
    scenario = prepare_scenario(tuned)
    days = [draw_day(scenario, TUNING_SEEDS + block) for block in range(3)]
    days = [stage_day(set_stage(scenario), day, whole_seconds=True) for day in days]
    unheld_s = mean_objective_s(days, DEFAULT_RULES["none"])
    for name in tuned.holding.rules:
        tuned_s = mean_objective_s(days, rule_for(name, tuned))
        assert tuned_s <= min(unheld_s, mean_objective_s(days, DEFAULT_RULES[name])) + 1e-9
        assert f"{tuned_s / unheld_s - 1:+.2%}" in said


def test_tuning_one_rule_for_sumo_keeps_the_others_and_resumes(unbunch, line, tmp_path):
    holding = Holding(rules={"schedule": {"gain": 0.25}})
    save_network(replace(load_network(line), holding=holding), line)
    command = ["tune", line, "--out", tmp_path / "tuned.json", "--simulator", "sumo", *SMALL]
    command += ["--rule", "daganzo", "--candidates", 2, "--sumo-days", 1]
    assert "Changes in the objective" in unbunch(*command)[1]
    rules = load_network(tmp_path / "tuned.json").holding.rules
    assert rules.keys() == {"schedule", "daganzo"}
    assert rules["schedule"] == {"gain": 0.25}

    _, said = unbunch(*command)
    assert "Rules searched" not in said
    assert "SUMO: 3 of 3 episodes were cached" in said
    assert load_network(tmp_path / "tuned.json").holding.rules == rules


def test_an_unknown_rule_is_named_and_nothing_is_written(unbunch, line, tmp_path):
    code, said = unbunch("tune", line, "--out", tmp_path / "tuned.json", "--rule", "general")
    assert (code, list(tmp_path.iterdir())) == (1, [line])
    assert "cannot tune 'general'" in said
