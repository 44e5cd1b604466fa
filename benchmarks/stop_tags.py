"""Scores language models' tags on the made-up places, whose right tags are known by design."""

import time

import typer

from training.semantic.pipeline import tag_stops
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


def main(model: list[str] = MODELS) -> None:
    records = [describe(*stop) for place in PLACES.values() for stop in place.stops]
    right = [deserved(kind) for kind, place in PLACES.items() for _ in place.stops]
    families = list(right[0])
    columns = [[tags[family] for tags in right] for family in families]
    commonest = [max(map(column.count, column)) / len(right) for column in columns]
    print(f"| {len(right)} stops |", *(f"{family} |" for family in families), "CPU a stop |")
    print("|---" * (len(families) + 2) + "|")
    print("| The commonest tag |", *(f"{share:.0%} |" for share in commonest), "|")
    for name in model:
        score, started = LanguageModel(name).score, time.process_time()
        given = tag_stops(records, score)
        each_s, pairs = (
            (time.process_time() - started) / len(right),
            list(zip(given, right, strict=True)),
        )
        hits = [sum(f"{one}:{tags[one]}" in own for own, tags in pairs) for one in families]
        print(f"| `{name}` |", *(f"{n / len(right):.0%} |" for n in hits), f"{each_s:.1f} s |")


if __name__ == "__main__":
    typer.run(main)
