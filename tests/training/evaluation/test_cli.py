import json
import os
import subprocess
import sys

import pytest

from tests.networks import two_way_network
from unbunch.bundle.store import SHIPPED
from unbunch.network.model import Operations
from unbunch.network.store import save_network
from unbunch.scenarios.day import TRAINING_SEEDS, TUNING_SEEDS


def files_in(cache):
    """A file that is written again gets another inode."""
    return {path: path.stat().st_ino for path in cache.iterdir()}


def test_it_runs_every_model_on_every_day_and_resumes_with_only_what_is_missing(
    unbunch, line, tmp_path
):
    out, members = tmp_path / "out", ["daganzo:gain=0.2", "daganzo:gain=0.6"]
    command = ["evaluate", line, "--model", "pair=" + "+".join(members), "--out", out]
    command += ["--blocks", 2, "--first-seed", 7, "--demand", 0.5, "--demand", 2, "--workers", 1]
    assert unbunch(*command)[0] == 0
    results = json.loads((out / "results.json").read_text())
    episodes = results["episodes"]
    assert sorted((each["model"], each["block"], each["demand"]) for each in episodes) == [
        (model, block, demand)
        for model in (*members, "none", "today")
        for block in (7, 8)
        for demand in (0.5, 2)
    ]
    assert len({(each["block"], each["demand"], each["riders"]) for each in episodes}) == 4
    grouped_s = [each["y_s"] for each in episodes if each["model"] in members]
    assert results["means"]["pair"]["y_s"] == pytest.approx(sum(grouped_s) / 8)
    assert (out / "report.html").exists()

    lost, cut, *kept = before = files_in(out / "cache")
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:200])
    assert "10 of 12 episodes were cached" in unbunch(*command)[1]
    assert json.loads((out / "results.json").read_text()) == results
    assert all(files_in(out / "cache")[path] == before[path] for path in kept)


def test_todays_service_has_no_break_and_is_judged_by_the_same_window(unbunch, tmp_path):
    """The timetable leaves 130 s at the terminal, so a break of 10 minutes makes starts late."""
    calm = Operations(run_cv=0.0, dispatch_sd_s=0.0, missed_trip_share=0.0)
    save_network(two_way_network(layover_s=130.0, operations=calm), line := tmp_path / "line.json")
    (limits := tmp_path / "limits.toml").write_text(
        "[defaults]\nmin_break_s = 600\non_time_s = [-60, 900]"
    )
    command = ["evaluate", line, "--model=welfare", "--limits", limits, "--out", tmp_path / "out"]
    assert unbunch(*command, "--blocks=1", "--demand=1", "--workers=1")[0] == 0
    means = json.loads((tmp_path / "out/results.json").read_text())["means"]
    assert [means[model]["late_start_share"] for model in ("today", "none")] == [0, 0.5]
    assert [means[model]["on_time_share"] for model in ("today", "none")] == [1, 1]
    assert means["today"]["objective"] == means["today"]["y_s"] < means["none"]["y_s"]


@pytest.mark.usefixtures("sumo")
def test_sumo_needs_no_other_extra_and_a_shared_cache_keeps_each_commands_names(
    unbunch, line, tmp_path
):
    for module in ("numba", "onnx", "scipy", "torch", "gymnasium"):
        (tmp_path / f"{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    command = ["evaluate", line, "--simulator", "sumo", "--cache", tmp_path / "cache", "--trial"]
    command += ["--blocks=1", f"--first-seed={TUNING_SEEDS}", "--demand=1", "--workers=1"]
    first = subprocess.run(
        [sys.executable, "-m", "unbunch", *command, "--model=general", "--out", tmp_path / "a"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert first.returncode == 0, first.stderr
    assert "Teleports: 0" in first.stdout
    assert "trial" in first.stdout

    _, said = unbunch(*command, "--model", SHIPPED / "general", "--out", tmp_path / "b")
    assert "2 of 2 episodes were cached" in said
    episodes = json.loads((tmp_path / "b/results.json").read_text())["episodes"]
    assert [each["model"] for each in episodes] == ["none", str(SHIPPED / "general"), "today"]
    assert all(each["trial"] for each in episodes)


def test_buses_with_no_radio_are_never_held_and_the_results_say_how_many_report(
    unbunch, line, tmp_path
):
    command = ["evaluate", line, "--model=daganzo:slack_s=20", "--out", tmp_path]
    for share in (1, 0):
        assert unbunch(*command, "--blocks=1", "--workers=1", "--reporting", share)[0] == 0
        results = json.loads((tmp_path / "results.json").read_text())
        assert results["conditions"]["reporting"] == share
        assert any(each["mean_hold_s"] for each in results["episodes"]) == bool(share)
        assert f"{100 * share}% of buses report" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("simulator", ["fast", "sumo"])
def test_models_run_under_the_limits_and_a_changed_file_is_not_answered_from_the_cache(
    unbunch, line, tmp_path, simulator
):
    limits = tmp_path / "<b>.toml"
    command = ["evaluate", line, "--model=daganzo:slack_s=50", "--simulator", simulator]
    command += ["--blocks=1", "--demand=1", "--workers=1", "--limits", limits, "--out", tmp_path]
    for most_s in (20, 5):
        limits.write_text(f"[defaults]\nmax_stop_hold_s = {most_s}")
        assert unbunch(*command)[0] == 0
        results = json.loads((tmp_path / "results.json").read_text())
        assert most_s / 2 < results["episodes"][1]["mean_hold_s"] <= most_s
        own = {"limits": {"max_stop_hold_s": most_s}}
        settings = {"defaults": own, "routes": {"R": own}}
        assert results["limits"] == {"source": str(limits), "settings": settings}
    assert "&lt;b&gt;.toml" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "welfare", "--model", "walfare"], "no model 'walfare'"),
        (["--model", "g=welfare+walfare"], "no model 'walfare'"),
        (["--model", "welfare:gian=1"], "no constant 'gian'"),
        (["--first-seed", TUNING_SEEDS - 9], "--trial"),
        (["--first-seed", TRAINING_SEEDS], "--trial"),
        (["--demand", "nan"], "demand must be from"),
        (["--compliance", 80], "compliance must be from"),
        (["--limits", "nowhere.toml"], "nowhere.toml"),
        (["--calibration", "nowhere.json"], "cannot read nowhere.json"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(unbunch, line, tmp_path, options, cause):
    code, said = unbunch("evaluate", line, "--out", tmp_path / "out", *options)
    assert code == 1
    assert cause in said
    assert not (tmp_path / "out").exists()
