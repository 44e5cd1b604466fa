"""Prometheus reads a tally as it would prometheus_client's own metric."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)

from service.monitoring.tallies import Distribution, Tally


def test_tallies_are_exposed_as_the_clients_own_metrics_are():
    disable_created_metrics()
    ours, theirs, bounds = CollectorRegistry(), CollectorRegistry(), (0, 0.5, 10)
    holds = Distribution(ours, "hold_seconds", "Holds.", bounds, ("source",))
    counts = Tally(ours, "decisions", "Decisions.", ("source",), [("unused",)])
    histogram = Histogram("hold_seconds", "Holds.", ["source"], buckets=bounds, registry=theirs)
    counter = Counter("decisions", "Decisions.", ["source"], registry=theirs)
    holds.observe([], "unused")
    histogram.labels("unused")
    counter.labels("unused")
    for source, values in (("a", [0, 0.5, 0.75]), ("b", [10, 11]), ("a", [3])):
        holds.observe(values, source)
        for value in values:
            counts.sums[source,] += 1
            counter.labels(source).inc()
            histogram.labels(source).observe(value)
    assert generate_latest(ours) == generate_latest(theirs)
