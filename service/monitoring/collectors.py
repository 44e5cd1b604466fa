"""Counters and histograms for one thread. The library's own take a lock at each step."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

Labels = tuple[str, ...]


class Tally(Collector):
    def __init__(
        self, name: str, meaning: str, labels: Labels = (), known: Iterable[Labels] = ((),)
    ) -> None:
        """`known` series start at 0, so that a rate shows their first step."""
        self._name, self._meaning, self._labels = name, meaning, labels
        self.counts = Counter(dict.fromkeys(known, 0))

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(self._name, self._meaning, labels=self._labels)
        for values, count in self.counts.items():
            family.add_metric(list(map(str, values)), count)
        yield family


class Spread(Collector):
    def __init__(
        self,
        name: str,
        meaning: str,
        bounds: Sequence[float],
        labels: Labels = (),
        known: Iterable[Labels] = ((),),
    ) -> None:
        self._name, self._meaning, self._labels = name, meaning, labels
        self._bounds = [*map(float, bounds), float("inf")]
        self._counts = defaultdict[Labels, list[int]](lambda: [0] * len(self._bounds))
        self._sums = defaultdict[Labels, float](float)
        for values in known:
            self.observe(values, ())

    def observe(self, labels: Labels, values: Sequence[float]) -> None:
        counts, bounds = self._counts[labels], self._bounds
        for value in values:
            counts[bisect_left(bounds, value)] += 1
        self._sums[labels] += sum(values)

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._meaning, labels=self._labels)
        for values, counts in self._counts.items():
            buckets = zip(map(floatToGoString, self._bounds), accumulate(counts), strict=True)
            family.add_metric(values, list(buckets), self._sums[values])
        yield family
