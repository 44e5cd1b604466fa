"""Estimation, features, rules and transforms: written once, for the service and the simulator.

Every function marked `@kernel` works on tables of records. The service calls it as it is, on
lists and dicts of dataclasses. The fast simulator has Numba compile it, for structured arrays
with the same field names. So kernels keep to numbers, loops, tuples and other kernels.
"""
