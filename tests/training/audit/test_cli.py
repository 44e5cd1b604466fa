import json

import pytest

from training.audit.calibration import read_calibration
from unbunch.scenarios.day import TUNING_SEEDS


def test_it_reuses_evaluates_episodes_and_fails_on_too_little_evidence(unbunch, line, tmp_path):
    shared = ["--model", "welfare", "--blocks", 2, "--demand", 1, "--workers", 1]
    shared += ["--cache", tmp_path / "cache"]
    published = "--simulator=sumo", "--limits=published"
    unbunch("evaluate", line, *published, "--out", tmp_path / "sumo", *shared)
    code, said = unbunch("audit", line, "--out", tmp_path, "--calibration-days", 1, *shared)
    audit = json.loads((tmp_path / "audit.json").read_text())
    evaluated = json.loads((tmp_path / "sumo/results.json").read_text())
    assert "SUMO: 4 of 4 episodes were cached" in said
    advised = [each for each in evaluated["episodes"] if each["model"] != "today"]
    assert audit["episodes"]["sumo"] == advised
    assert audit["calibration_seeds"] == [TUNING_SEEDS]
    assert vars(read_calibration(tmp_path / "calibration.json")) == audit["calibration"]

    # Two days of some 240 riders cannot show that riders agree within 3%.
    assert (code, audit["passed"]) == (1, False)
    assert "No control: FAILED" in said
    checks = {check["measure"]: check for check in audit["checks"] if check["model"] == "none"}
    assert not checks["riders"]["passed"]
    assert abs(checks["trip_s"]["difference"]) < 0.03


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--first-seed", TUNING_SEEDS + 2], "used to calibrate"),
        (["--model", "none"], "needs a --model"),
        (["--model", "walfare"], "no model 'walfare'"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(unbunch, line, tmp_path, options, cause):
    code, said = unbunch("audit", line, "--out", tmp_path / "out", *options)
    assert code == 1
    assert cause in said
    assert not (tmp_path / "out").exists()
