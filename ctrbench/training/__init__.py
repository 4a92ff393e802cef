"""Batches, the embedding table with its optimiser, and the one training loop. Nothing here imports Polars."""
