"""Small embedding caches, and a bundle whose proposals show which embedding it was given."""

from dataclasses import replace

from tests.bundles import linear_bundle
from unbunch.bundle.manifest import dump_manifest
from unbunch.bundle.store import read_bundle
from unbunch.core.transforms import PUBLISHED
from unbunch.embeddings.basis import TextBasis
from unbunch.embeddings.cache import Cache, CachedStop, write_cache
from unbunch.embeddings.tags import canonical_text

BASIS = TextBasis("made-up", (0.0,), (1.0,), ((1.0,),) * 8)
TAGS = ("place:housing", "volume:busy")


def cache_file(path, firsts, basis=BASIS):
    """`firsts` gives each stop's first coordinate. The others are 0."""
    stops = {
        stop_id: CachedStop("", TAGS, "model", "", canonical_text(TAGS), (first, *[0.0] * 7))
        for stop_id, first in firsts.items()
    }
    write_cache(path, Cache("made-up", stops, basis))
    return path


def embedding_bundle(folder):
    """Proposes 20 s, and 10 s more for each unit of the first coordinate."""
    bundle = read_bundle(linear_bundle(folder, {"load": 10.0}, 20.0, PUBLISHED["raw"]))
    manifest = replace(bundle.manifest, features=("embedding_0",), basis=BASIS)
    (folder / "manifest.json").write_text(dump_manifest(manifest))
    return folder
