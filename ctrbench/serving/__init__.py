"""Scoring raw rows with a finished run, and exporting it."""
