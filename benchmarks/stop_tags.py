"""Scores language models' tags on the made-up places, whose right tags are known by design."""

import os
import time
from pathlib import Path

import typer

from training.semantic.endpoint import KEY_VARIABLE, Endpoint
from training.semantic.pipeline import Choose, tag_stops
from training.semantic.pretrained import LanguageModel
from training.semantic.records import describe
from unbunch.network.built_in.places import PLACES

MODELS = ["google/flan-t5-base", "google/flan-t5-small", "HuggingFaceTB/SmolLM2-360M-Instruct"]


def deserved(kind: str) -> dict[str, str]:
    place = PLACES[kind]
    return {
        "place": kind,
        "volume": "busy" if place.boarding + place.alighting > 1 else "quiet",
        "timing": "surges" if place.surge_share else "steady",
        "description": "described",
        "history": "missing",
    }


def load(name: str, endpoint: str | None, answers: Path) -> Choose:
    if endpoint:
        return Endpoint(endpoint, name, os.environ.get(KEY_VARIABLE, ""), answers).choose
    return LanguageModel(name).choose


def main(model: list[str] = MODELS, endpoint: str | None = None, out: Path = Path("runs")) -> None:
    """With --endpoint, the models are that server's, and its CPU time is not counted."""
    out.mkdir(exist_ok=True)
    records = [describe(*stop) for place in PLACES.values() for stop in place.stops]
    right = [deserved(kind) for kind, place in PLACES.items() for _ in place.stops]
    families = list(right[0])
    columns = [[tags[family] for tags in right] for family in families]
    commonest = [max(map(column.count, column)) / len(right) for column in columns]
    print(f"| {len(right)} stops |", *(f"{family} |" for family in families), "CPU a stop |")
    print("|---" * (len(families) + 2) + "|")
    print("| The commonest tag |", *(f"{share:.0%} |" for share in commonest), "|")
    for name in model:
        choose, started = load(name, endpoint, out / "answers"), time.process_time()
        given = tag_stops(records, choose)
        each_s, pairs = (
            (time.process_time() - started) / len(right),
            list(zip(given, right, strict=True)),
        )
        hits = [sum(f"{one}:{tags[one]}" in own for own, tags in pairs) for one in families]
        print(f"| `{name}` |", *(f"{n / len(right):.0%} |" for n in hits), f"{each_s:.1f} s |")


if __name__ == "__main__":
    typer.run(main)
