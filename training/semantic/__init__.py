"""Builds semantic stop embeddings offline, after Dong and Gayah (arXiv:2608.10207)."""
