"""One module for each built-in data set. Each lists its `SOURCES`, and imports Polars only when it reads rows."""
