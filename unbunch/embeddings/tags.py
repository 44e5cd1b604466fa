"""The fixed vocabulary of stop tags, and the canonical text that a set of them becomes."""

from collections.abc import Collection, Sequence

VOCABULARY = {
    # Role tags
    "place": {
        "housing": "housing",
        "education": "classrooms and libraries",
        "health": "a hospital or clinic",
        "shopping": "shops and restaurants",
        "work": "offices and workplaces",
        "parking": "a car park",
        "leisure": "sport and leisure",
        "station": "a transit station",
        "street": "an ordinary street",
    },
    "network": {
        "terminal": "end of the line",
        "transfer": "transfer point",
        "through": "intermediate stop",
    },
    # Demand tags
    "volume": {"busy": "heavy ridership", "quiet": "few riders"},
    "timing": {"surges": "sudden crowds", "steady": "steady arrivals"},
    # Data-quality flags
    "description": {"described": "described", "missing": "name only"},
    "history": {"observed": "observed", "sparse": "rarely observed", "missing": "never observed"},
}
"""By family: each value, and its words. A tag is written `family:value`."""

WORDS = {
    f"{family}:{value}": words
    for family, values in VOCABULARY.items()
    for value, words in values.items()
}
TAGS = tuple(WORDS)
_SENTENCES = {
    "Role": ("place", "network"),
    "Demand": ("volume", "timing"),
    "Data": ("description", "history"),
}


def family_tags(family: str) -> list[str]:
    return [f"{family}:{value}" for value in VOCABULARY[family]]


def canonical_text(tags: Collection[str]) -> str:
    """The same for the same tags, in any order. No word of it is a user's."""
    sentences = []
    for subject, families in _SENTENCES.items():
        words = [WORDS[tag] for family in families for tag in family_tags(family) if tag in tags]
        sentences.append(f"{subject}: {', '.join(words) or 'unknown'}.")
    return " ".join(sentences)


def tags_id(tags: Sequence[str]) -> str:
    """The name of one tag from each family, given as tags or as bare values."""
    return " ".join(tag.rpartition(":")[2] for tag in tags)
