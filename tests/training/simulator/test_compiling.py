"""Compiling once, with a notice, tried on a function that compiles quickly."""

import subprocess
import sys

from training.simulator.compiling import NOTICE

PROGRAM = """
import numba
from training.simulator.compiling import compiled_once
from unbunch.pool.local import run_locally

inner = numba.njit(lambda x: x + 1)

@compiled_once
@numba.njit(cache=True)
def outer(x):
    return inner(x)

def work(x):
    return outer(x)

if __name__ == "__main__":
    import sys
    print(sorted(result for _, result in run_locally(work, [1, 2], int(sys.argv[1]))))
"""


def test_it_is_given_once_for_all_workers_and_never_again(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    for workers, notice in ("2", NOTICE + "\n"), ("1", ""):
        done = subprocess.run([sys.executable, program, workers], capture_output=True, text=True)
        assert (done.stdout, done.stderr) == ("[2, 3]\n", notice)
