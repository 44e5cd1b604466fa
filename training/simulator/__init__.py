"""The fast simulator: event-driven, compiled with Numba, with every rider accounted for."""
