"""Made-up files as Unbunch first wrote them, which every later version must open whole.

Never edit or regenerate one. A new format version gets a sample in a new folder.
"""

from pathlib import Path

V1 = Path(__file__).with_name("v1")
V2 = Path(__file__).with_name("v2")
"""Only the formats that have a second version."""
NETWORK = V1 / "network.json"
"""Route 7 calls at A, B, C and D a minute apart. T0 to T3 leave every 5 minutes from 08:00."""
