"""Fits how buses stray from their mean times: on each link, and along a trip."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from training.history.means import shrunk_means
from training.history.recording import RecordedDay
from training.history.running import Links
from unbunch.arrays import Floats
from unbunch.network.model import Operations
from unbunch.network.timetable import LONGEST_HEADWAY_S

HIGHEST_CV = 1.5
STRETCH = 20
"""Links. The correlation is the one that gives their total time its observed variance."""
CORRELATIONS = np.linspace(-0.9, 0.95, 38)


def fit_run_cv(days: Sequence[RecordedDay], links: Links) -> tuple[float, Floats]:
    """Over all links, and by call."""
    call = np.concatenate([day.scenario.timetable.call for day in days])
    squared = np.concatenate(links.residual_s) ** 2
    mean_s = np.concatenate(links.mean_s)
    known = ~np.isnan(squared)
    overall = squared[known].sum() / (mean_s[known] ** 2).sum()
    link, count = links.link[call], links.link.max() + 1
    usual = shrunk_means(link, mean_s**2, np.ones(count), 1e-9)
    variance = shrunk_means(link, squared, overall * usual) / np.maximum(usual, 1.0)
    return min(float(overall**0.5), HIGHEST_CV), np.minimum(variance**0.5, HIGHEST_CV)[links.link]


def fit_correlations(
    operations: Operations, days: Sequence[RecordedDay], links: Links
) -> Operations:
    """From the differences between one bus and the next, which are what change a headway."""
    apart = together = stretches = 0.0
    by_lag = np.zeros(STRETCH)
    for ahead_s, behind_s in _successive(days, links):
        known = ~np.isnan(ahead_s - behind_s)
        difference_s = np.where(known, ahead_s - behind_s, 0.0)
        apart += (difference_s**2).sum()
        together += (ahead_s**2 + behind_s**2)[known].sum()
        sd_s = known * np.sqrt((difference_s**2).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
        for first in range(0, known.shape[1], STRETCH):
            stretches += (difference_s[:, first : first + STRETCH].sum(axis=1) ** 2).sum()
            part = sd_s[:, first : first + STRETCH]
            for lag in range(part.shape[1]):
                by_lag[lag] += (2 if lag else 1) * (part[:, lag:] * part[:, : -lag or None]).sum()
    if not apart:
        return operations
    implied = CORRELATIONS[:, None] ** np.arange(STRETCH) @ by_lag
    return replace(
        operations,
        run_correlation=round(float(CORRELATIONS[np.abs(implied - stretches).argmin()]), 2),
        traffic_share=round(float(np.clip(1 - apart / together, 0.0, 0.9)), 2),
    )


def _successive(days: Sequence[RecordedDay], links: Links) -> Iterator[tuple[Floats, Floats]]:
    """For each pattern: the residuals of buses, and of the next, by pair and position."""
    pairs: dict[int, list[tuple[Floats, Floats]]] = {}
    for day, residual_s in zip(days, links.residual_s, strict=True):
        timetable, seen = day.scenario.timetable, day.seen
        for pattern in np.unique(timetable.pattern[seen]).tolist():
            runs = np.flatnonzero(seen & (timetable.pattern == pattern))
            positions = np.arange(len(day.scenario.network.patterns[pattern].stops))
            table = residual_s[timetable.first_visit[runs, None] + positions]
            close = np.diff(timetable.start_s[runs]) <= LONGEST_HEADWAY_S
            pairs.setdefault(pattern, []).append((table[:-1][close], table[1:][close]))
    for own in pairs.values():
        yield np.concatenate([ahead for ahead, _ in own]), np.concatenate([b for _, b in own])
