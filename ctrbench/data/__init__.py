"""From raw rows to a prepared data set: source, chunks, split, fit on the training rows, encode, store."""
