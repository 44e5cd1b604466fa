"""Chooses among a rule's shortlisted constants by running them in SUMO."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from training.tuning.shortlist import Candidate
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.episode import Episode


def changes_in_y(episodes: Sequence[Episode]) -> dict[str, float]:
    """By model: the change in mean Y, as a share of that without control."""
    y_s: dict[str, list[float]] = {}
    for episode in episodes:
        y_s.setdefault(episode.result["model"], []).append(episode.result["y_s"])
    unheld_s = fmean(y_s[NO_CONTROL])
    return {model: fmean(each) / unheld_s - 1.0 if unheld_s else 0.0 for model, each in y_s.items()}


def choose(
    candidates: Sequence[Candidate], sumo: Mapping[str, float], fast: Mapping[str, float]
) -> Candidate:
    """The lowest expected Y in SUMO, given each simulator's changes on the same few days.

    A few days favour some constants by luck, and alike in both simulators, which share the days'
    riders and disturbances. So they measure only how SUMO differs from the fast simulator, and
    that is added to the change over all the days of the search: a control variate.
    """
    return min(candidates, key=lambda each: each.change + sumo[each.model] - fast[each.model])
