import os
import signal
import subprocess
import sys
import tempfile
from multiprocessing import active_children
from pathlib import Path

import pytest

from unbunch.errors import UnbunchError
from unbunch.pool import Pool, run_jobs

ENDLESS = """
import os
from itertools import islice
from unbunch.pool import Pool, run_jobs
try:
    # Each of the first two jobs waits for the other, so that both workers have started.
    meet = "open({!r}, {!r}).close()".format
    pipe = os.path.join(os.environ["TMPDIR"], "pipe")
    os.mkfifo(pipe)
    jobs = [meet(pipe, "r"), meet(pipe, "w"), *["import time; time.sleep(600)"] * 2]
    for _ in islice(run_jobs(exec, jobs, "Sleeping", Pool(workers=2)), 1, None):
        print("started", flush=True)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_each_job_comes_back_with_its_own_result():
    assert dict(run_jobs(abs, [-1, 2, -3], "Jobs", Pool(workers=2))) == {-1: 1, 2: 2, -3: 3}
    assert not active_children()


def test_inputs_are_loaded_only_a_little_ahead_of_the_results():
    loaded = []
    results = run_jobs(abs, range(30), "Jobs", Pool(workers=2), lambda n: loaded.append(n) or -n)
    first = next(results)
    assert len(loaded) == 8
    assert dict([first, *results]) == {n: n for n in range(30)}


@pytest.mark.parametrize(("jobs", "workers"), [([0, 1], 1), ([0], 2)])
def test_one_worker_is_this_process(jobs, workers):
    pids = dict(run_jobs(lambda _: os.getpid(), jobs, "Jobs", Pool(workers)))
    assert pids == dict.fromkeys(jobs, os.getpid())


def test_workers_have_one_thread_and_the_parent_keeps_its_own(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    names = ["OMP_NUM_THREADS"] * 2
    assert dict(run_jobs(os.getenv, names, "Jobs", Pool(workers=2))) == {"OMP_NUM_THREADS": "1"}
    assert "OMP_NUM_THREADS" not in os.environ


def test_a_workers_temporary_files_go_with_it():
    folders = dict(run_jobs(tempfile.mkdtemp, ["-one", "-two"], "Jobs", Pool(workers=2)))
    assert [Path(folder).exists() for folder in folders.values()] == [False, False]


def test_a_jobs_error_is_raised_in_the_parent():
    with pytest.raises(ValueError, match="'seven'"):
        list(run_jobs(int, ["7", "seven"], "Jobs", Pool(workers=2)))
    assert not active_children()


def test_a_dead_worker_is_an_error_and_not_a_hang():
    with pytest.raises(UnbunchError, match="worker process died"):
        list(run_jobs(os._exit, [3, 3], "Jobs", Pool(workers=2)))


@pytest.mark.parametrize(
    ("send", "stop", "said"),
    [(os.killpg, signal.SIGINT, "interrupted\n"), (os.kill, signal.SIGKILL, "")],
)
def test_no_worker_outlives_a_parent_that_is_stopped(send, stop, said, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], start_new_session=True, **pipes) as run:
        assert run.stdout.readline() == "started\n"
        send(run.pid, stop)
        out, err = run.communicate(timeout=60)  # The pipes close only when the worker is gone.
    assert out == said
    assert "Traceback" not in err
