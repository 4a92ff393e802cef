"""Numba kernels for the CPU, on plain arrays. Each has a plain torch twin that tests hold it to."""
