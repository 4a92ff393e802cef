"""Run folders, and the executors that fill them."""
