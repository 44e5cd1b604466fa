"""Stop records to tags to vectors, calling each model only for what has changed."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np

from training.general import VOCABULARY_CACHE
from training.semantic.records import StopRecord
from unbunch.arrays import Floats
from unbunch.embeddings.basis import (
    DIMENSIONS,
    Basis,
    FamilyBasis,
    TextBasis,
    fit_family_basis,
    fit_text_basis,
)
from unbunch.embeddings.cache import Cache, CachedStop, read_cache
from unbunch.embeddings.tags import VOCABULARY, WORDS, canonical_text, family_tags, tags_id
from unbunch.errors import EmbeddingError

Choose = Callable[[Sequence[str], Sequence[str]], list[str]]
"""Picks one of the words as the answer to each prompt."""
DEMAND_FACTS = ("place", "surroundings", "history")
LANGUAGE_MODEL = "google/flan-t5-base"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_NOT_YET = "", (0.0,) * DIMENSIONS


@dataclass(frozen=True)
class TagQuestion:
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


QUESTIONS = (
    TagQuestion(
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
    TagQuestion(
        "volume",
        (*DEMAND_FACTS, "service"),
        "How high is the foot traffic here",
        {"high": "busy", "low": "quiet"},
    ),
    TagQuestion(
        "timing",
        DEMAND_FACTS,
        "Do people come here in sudden crowds",
        {"yes": "surges", "no": "steady"},
    ),
    TagQuestion(
        "description",
        ("sources",),
        "Is there a description of the stop",
        {"yes": "described", "no": "missing"},
    ),
    TagQuestion(
        "history",
        ("observations",),
        "How many bus visits were recorded",
        {"many": "observed", "few": "sparse", "none": "missing"},
    ),
)


def tag_stops(
    records: Sequence[StopRecord], choose: Choose, on_question: Callable[[], object] = lambda: None
) -> list[tuple[str, ...]]:
    """One tag of each family for each stop. The later questions are given the first's answer."""
    # The timetable states this role, and small models get it wrong even when they are told it.
    answers = {"network": [record.network for record in records]}
    for question in QUESTIONS:
        places = answers.get("place", [""] * len(records))
        prompts = [
            question.prompt(record, VOCABULARY["place"].get(place, ""))
            for record, place in zip(records, places, strict=True)
        ]
        distinct = sorted(set(prompts))
        word_of = dict(zip(distinct, choose(distinct, list(question.answers)), strict=True))
        answers[question.family] = [question.answers[word_of[prompt]] for prompt in prompts]
        on_question()
    return [
        tuple(f"{family}:{answers[family][n]}" for family in VOCABULARY)
        for n in range(len(records))
    ]


def label_stops(
    records: Mapping[str, StopRecord],
    earlier: Mapping[str, CachedStop],
    language_model: str,
    load: Callable[[], Choose],
    on_question: Callable[[], object] = lambda: None,
) -> tuple[dict[str, CachedStop], int]:
    """All stops, and how many the model labelled. Tags that a user edited are never replaced.

    `load` gives the model, and is called only if a stop has changed.
    """
    stops = {
        stop_id: stop
        if stop.text == canonical_text(stop.tags)
        else replace(stop, labelled_by="user")
        for stop_id, stop in earlier.items()
    }
    stops = {
        id_: stop for id_, stop in stops.items() if id_ in records or stop.labelled_by == "user"
    }
    asked = json.dumps([language_model, [asdict(question) for question in QUESTIONS]])
    changed = {}
    for stop_id, record in records.items():
        checksum = hashlib.sha256(json.dumps([asked, asdict(record)]).encode()).hexdigest()[:16]
        stop = stops.get(stop_id)
        if stop is None or (stop.labelled_by == "model" and stop.record_sha256 != checksum):
            changed[stop_id] = checksum
    if changed:
        tagged = tag_stops([records[stop_id] for stop_id in changed], load(), on_question)
        for (stop_id, checksum), tags in zip(changed.items(), tagged, strict=True):
            name = records[stop_id].name.removesuffix(".")
            stops[stop_id] = CachedStop(name, tags, "model", checksum, *_NOT_YET)
    return stops, len(changed)


def embed_stops(
    stops: Mapping[str, CachedStop], basis: Basis, earlier: Basis | None, copy: str | None = None
) -> tuple[dict[str, CachedStop], int]:
    """All stops, and how many were embedded. `copy` is another name or folder for the embedder."""
    texts = {stop_id: canonical_text(stop.tags) for stop_id, stop in stops.items()}
    due = [id_ for id_, stop in stops.items() if basis != earlier or stop.text != texts[id_]]
    if not due:
        return dict(stops), 0
    if isinstance(basis, FamilyBasis):
        vectors = [basis.vector(stops[stop_id].tags) for stop_id in due]
    else:
        vectors = _project(basis, [texts[stop_id] for stop_id in due], copy or basis.embedder)
    fresh = {
        stop_id: replace(stops[stop_id], text=texts[stop_id], vector=vector)
        for stop_id, vector in zip(due, vectors, strict=True)
    }
    return dict(stops) | fresh, len(due)


def _project(basis: TextBasis, texts: Sequence[str], embedder: str) -> list[tuple[float, ...]]:
    if embedder != basis.embedder:
        _require_same_embedder(basis, embedder)
    embedded = _embed(embedder, texts)
    if embedded.shape[1] != len(basis.mean):
        raise EmbeddingError(f"{embedder} is not the embedder that the basis was fitted on")
    return list(map(tuple, basis.project(embedded).round(3).tolist()))


def _embed(embedder: str, texts: Sequence[str]) -> Floats:
    from training.semantic.pretrained import embed_texts

    embedded = embed_texts(embedder, texts)
    if not np.isfinite(embedded).all():
        raise EmbeddingError(f"the sentence embedder {embedder} gives no finite numbers")
    return embedded


def _require_same_embedder(basis: TextBasis, copy: str) -> None:
    """Only the shipped basis has known vectors to try it on."""
    vocabulary = read_cache(VOCABULARY_CACHE)
    known = next(iter(vocabulary.stops.values()))
    found = _embed(copy, [known.text])
    if (
        basis != vocabulary.basis
        or found.shape[1] != len(basis.mean)
        or not np.allclose(basis.project(found), known.vector, atol=0.05)
    ):
        raise EmbeddingError(
            f"the basis is for {basis.embedder}, and {copy} is no known copy of it"
        )


def new_basis(embedder: str) -> FamilyBasis:
    embedded = _embed(embedder, list(WORDS.values()))
    return fit_family_basis(embedder, dict(zip(WORDS, embedded, strict=True)))


def embed_vocabulary(embedder: str, *, whole_text: bool = False) -> Cache:
    """Every set of tags that the model can give, with a basis that favours no route."""
    sets = {
        tags_id(tags): CachedStop("", tags, "model", "", *_NOT_YET)
        for tags in product(*map(family_tags, VOCABULARY))
    }
    basis: Basis
    if whole_text:
        texts = [canonical_text(stop.tags) for stop in sets.values()]
        basis = fit_text_basis(embedder, _embed(embedder, texts))
    else:
        basis = new_basis(embedder)
    return Cache("", embed_stops(sets, basis, None)[0], basis)
