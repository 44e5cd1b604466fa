"""The deterministic prompts: one question for each family of tags, with its possible answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from training.semantic.records import StopRecord
from unbunch.arrays import Floats
from unbunch.embeddings.tags import VOCABULARY

Score = Callable[[Sequence[str], Sequence[str]], Floats]
"""Rates each word as the answer to each prompt."""


@dataclass(frozen=True)
class Question:
    family: str
    facts: tuple[str, ...]
    """The parts of the record that it is shown. Small models are led astray by the rest."""
    text: str
    answers: Mapping[str, str]
    """Each word that the model may choose, and the tag's value."""

    def prompt(self, record: StopRecord, place: str) -> str:
        parts = vars(record) | {"place": f"A place with {place}."}
        facts = " ".join(filter(None, (parts[name] for name in self.facts)))
        choices = (" or " if len(self.answers) == 2 else ", ").join(self.answers)
        return f"{facts}\n{self.text}: {choices}?"


DEMAND_FACTS = ("place", "surroundings", "history")
QUESTIONS = (
    Question(
        "place",
        ("name", "surroundings"),
        "Which category fits this place best",
        {
            "housing": "housing",
            "school": "education",
            "hospital": "health",
            "shopping": "shopping",
            "office": "work",
            "parking": "parking",
            "recreation": "leisure",
            "station": "station",
            "road": "street",
        },
    ),
    Question(
        "volume",
        (*DEMAND_FACTS, "service"),
        "How high is the foot traffic here",
        {"high": "busy", "low": "quiet"},
    ),
    Question(
        "timing",
        DEMAND_FACTS,
        "Do people come here in sudden crowds",
        {"yes": "surges", "no": "steady"},
    ),
    Question(
        "description",
        ("sources",),
        "Is there a description of the stop",
        {"yes": "described", "no": "missing"},
    ),
    Question(
        "history",
        ("observations",),
        "How many bus visits were recorded",
        {"many": "observed", "few": "sparse", "none": "missing"},
    ),
)


def tag_stops(
    records: Sequence[StopRecord], score: Score, on_question: Callable[[], object] = lambda: None
) -> list[tuple[str, ...]]:
    """One tag of each family for each stop. The later questions are told the first's answer."""
    # The timetable states this role, and small models get it wrong even when they are told it.
    answers = {"network": [record.network for record in records]}
    for question in QUESTIONS:
        places = answers.get("place", [""] * len(records))
        prompts = [
            question.prompt(record, VOCABULARY["place"].get(place, ""))
            for record, place in zip(records, places, strict=True)
        ]
        distinct = sorted(set(prompts))
        best = score(distinct, list(question.answers)).argmax(axis=1)
        value_of = dict(zip(distinct, np.take(list(question.answers.values()), best), strict=True))
        answers[question.family] = [str(value_of[prompt]) for prompt in prompts]
        on_question()
    return [
        tuple(f"{family}:{answers[family][n]}" for family in VOCABULARY)
        for n in range(len(records))
    ]
