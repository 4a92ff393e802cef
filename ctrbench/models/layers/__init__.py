"""Layers that models share. Each computes its equation in plain torch, and on a CPU may hand over to a kernel."""
