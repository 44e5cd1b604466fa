"""A file that keeps some of a disk for a journal, since deleting entries takes room too."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 4 << 20
SHARE = 0.25
"""The most that it takes of the free space."""


class Reserve:
    """With no path it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def keep(self) -> None:
        """Make it, or make it larger if room has been freed."""
        if not self._path:
            return
        with suppress(OSError):  # The journal's own writes will show what is wrong.
            held = self._path.stat().st_size if self._path.exists() else 0
            free = shutil.disk_usage(self._path.parent).free
            if (wanted := min(RESERVE_BYTES, int(SHARE * (free + held)))) > 2 * held:
                self._path.write_bytes(os.urandom(wanted))  # Some disks store no zeros.

    def release(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()
