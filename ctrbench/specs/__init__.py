"""Plain typed values that the other packages share. Nothing here imports torch or Polars."""
