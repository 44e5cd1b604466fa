"""Made-up files as Unbunch first wrote them, which every later version must open whole.

Never edit or regenerate one. A new format version gets a sample in a new folder.
"""

import json
from pathlib import Path

import redis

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

`live.sqlite` and `redis.json` hold one morning of that pilot on the wall clock, whose snapshot was
saved in parts, as a large fleet's is. Bus 1 is held until 08:08, and a pause withdraws the hold.
`fitted` is a fit under `street`, and the bundle `by-family` reads the embeddings in `stops.json`.
"""


def fill_redis(url, sample, change=lambda snapshot: snapshot):
    """Bytes are written in hex. `change` is given each part of the snapshot."""
    stored = json.loads(sample.read_bytes())
    snapshot = stored["hashes"]["unbunch:snapshot"]
    for part in snapshot.keys() - {"number"}:
        snapshot[part] = change(bytes.fromhex(snapshot[part]))
    with redis.Redis.from_url(url) as server:
        for key, fields in stored["hashes"].items():
            server.hset(key, mapping=fields)
        for id_, fields in stored["streams"]["unbunch:entries"].items():
            server.xadd("unbunch:entries", {"body": bytes.fromhex(fields["body"])}, id_)
    return url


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
