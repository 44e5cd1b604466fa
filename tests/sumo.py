"""Skips the tests that need SUMO on a machine where it cannot be loaded."""

import subprocess
import sys
from functools import cache

import pytest


def skip_without_sumo():
    if fault := _fault():
        reason = f"SUMO cannot be loaded (docs/guides/install.md says what it needs): {fault}"
        pytest.skip(reason, allow_module_level=True)


class SkipOnImport:
    """A finder for `sys.meta_path`. It skips the test or the module that imports libsumo."""

    def find_spec(self, name, path, target=None):
        if name == "libsumo":
            skip_without_sumo()


@cache
def _fault():
    done = subprocess.run([sys.executable, "-c", "import libsumo"], capture_output=True, text=True)
    return done.stderr.strip().rpartition("\n")[2] if done.returncode else None
