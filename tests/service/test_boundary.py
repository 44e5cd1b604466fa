"""The service knows a fleet only by its controller's public methods and its view."""

import re
from pathlib import Path

import service


def test_no_file_of_the_service_reaches_into_a_controller_s_state():
    """import-linter sees imports, and not attributes."""
    files = list(Path(service.__file__).parent.rglob("*.py"))
    state = re.compile(r"\.state\.|(fleet|live|controller|\))\.state\b")
    reaching = [file.name for file in files if state.search(file.read_text())]
    assert (len(files) > 40, reaching) == (True, [])
