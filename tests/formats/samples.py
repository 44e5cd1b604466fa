"""Made-up files as Unbunch first wrote them, which every later version must open whole.

Never edit or regenerate one. A new format version gets a sample in a new folder.
"""

from pathlib import Path

V1 = Path(__file__).with_name("v1")
V2 = Path(__file__).with_name("v2")
"""Only the formats that have a second version."""
NETWORK = V1 / "network.json"
"""Route 7 calls at A, B, C and D a minute apart. T0 to T3 leave every 5 minutes from 08:00."""
RELEASED = Path(__file__).with_name("0.1.0")
"""As release 0.1.0 wrote them, with the fields that it added to version 1 of each format.

Route 7 runs A to D as T0 to T4, every 5 minutes from 08:00, and back as U0 to U4. Its journal is of
a pilot under `actor` and `limits.toml`. On the advised day T1 and T3 are 90 s late and a feed
cancels U2; on the shadow day they are 120 s late. The CSV files are that release's exports of it.
"""


def assert_kept(stored, read, place=""):
    """`read` has every value of `stored`. It may have more fields."""
    if isinstance(stored, dict):
        for name in stored.keys() - {"format_version"}:
            assert name in read, f"{place}.{name} is lost"
            assert_kept(stored[name], read[name], f"{place}.{name}")
    elif isinstance(stored, list):
        for number, pair in enumerate(zip(stored, read, strict=True)):
            assert_kept(*pair, f"{place}[{number}]")
    else:
        assert read == stored, place
