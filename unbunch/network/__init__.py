"""The transit network: its model, its file, and what is derived from it."""
