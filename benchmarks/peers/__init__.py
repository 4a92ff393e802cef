"""The benchmark's models in each peer.

A peer's module has `build(model, work)`. That returns a function which loads rows as the peer's docs do, and in turn
returns the call that trains on them for an epoch. Only that last call is timed.
"""

HIDDEN, CROSS_LAYERS, MAPS = [256] * 4, 3, [32] * 3
