"""A counter and a histogram for what every event adds to, which only the event loop may call.

prometheus_client's own take a lock for each value, and were a third of the service's work on an
event outside the controller.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry
from prometheus_client.utils import floatToGoString

Labels = tuple[str, ...]


class Tally(Collector):
    def __init__(
        self,
        registry: CollectorRegistry,
        name: str,
        words: str,
        labels: Labels,
        series: Iterable[Labels] = (),
    ) -> None:
        """`series` start at 0. Others start when they are first added to."""
        self._name, self._words, self._labels = name, words, labels
        self.sums = defaultdict(float, dict.fromkeys(series, 0.0))
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(self._name, self._words, labels=self._labels)
        for labels, total in self.sums.items():
            family.add_metric(list(map(str, labels)), total)
        yield family


class Distribution(Collector):
    def __init__(
        self,
        registry: CollectorRegistry,
        name: str,
        words: str,
        bounds: Sequence[float],
        labels: Labels = (),
    ) -> None:
        self._name, self._words, self._labels = name, words, labels
        self._bounds = [*map(float, bounds), float("inf")]
        self._counts: dict[Labels, list[int]] = {}
        self._sums: dict[Labels, float] = {}
        registry.register(self)

    def observe(self, values: Iterable[float], *labels: str) -> None:
        """With no values, it starts the series at 0."""
        if labels not in self._counts:
            self._counts[labels], self._sums[labels] = [0] * len(self._bounds), 0.0
        counts, total = self._counts[labels], self._sums[labels]
        for value in values:
            counts[bisect_left(self._bounds, value)] += 1
            total += value
        self._sums[labels] = total

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._words, labels=self._labels)
        bounds = list(map(floatToGoString, self._bounds))
        for labels, counts in self._counts.items():
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            family.add_metric(labels, buckets, self._sums[labels])
        yield family
