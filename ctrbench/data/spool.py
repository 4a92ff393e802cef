"""Keeps arrays on disk between the pass that reads rows and the passes that fit and encode them."""

from pathlib import Path

import numpy as np


class Spool:
    """A file of arrays, one for each chunk. It is read, not mapped, so it never counts as memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._index: list[tuple[int, int, np.dtype]] = []

    def append(self, array: np.ndarray) -> None:
        with self._path.open("ab") as file:
            self._index.append((file.tell(), array.size, array.dtype))
            file.write(np.ascontiguousarray(array).data)

    def append_codes(self, codes: np.ndarray) -> None:
        """Append non-negative integers in as few bytes as they need."""
        self.append(codes.astype(np.min_scalar_type(int(codes.max(initial=0)))))

    def __getitem__(self, chunk: int) -> np.ndarray:
        offset, size, dtype = self._index[chunk]
        array = np.empty(size, dtype)
        with self._path.open("rb") as file:
            file.seek(offset)
            file.readinto(array.data)
        return array
