"""The one read-only view of a fleet, which the console, the feeds and the metrics all read.

As a decision's do, its times come from `core.forecast`, and its gaps from `core.gaps`.
"""
