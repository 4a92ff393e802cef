"""The model registry, the shared layers, and one small file per model in `zoo`."""
