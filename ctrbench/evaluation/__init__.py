"""Metrics and significance tests on plain arrays. Nothing here imports the rest of ctrbench."""
