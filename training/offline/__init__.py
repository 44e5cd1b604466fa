"""The chronological decision process, and the dataset that is collected from it."""
