"""A bounded cache of kernel rows."""

import numpy as np

from svmopt.arrays import Array, Indices
from svmopt.kernels import Gram
from svmopt.solvers.engine.compiled import subtract_rows


class RowCache:
    """Rows of K[index, index] in the given memory. When it is full, the row unused for longest goes."""

    def __init__(self, kernel: Gram, index: Indices, memory: Array) -> None:
        self._kernel, self._index = kernel, index
        capacity = min(len(memory) // len(index), len(index))
        self._rows = memory[: capacity * len(index)].reshape(capacity, len(index))
        self._slot = np.full(len(index), -1)
        self._owner = np.full(capacity, -1)
        self._used = np.zeros(capacity, dtype=np.intp)
        self._clock = 0

    def subtract(self, g: Array, rows: Indices, steps: Array, worth_keeping: Indices) -> None:
        """g −= K[:, rows] @ steps. Of the rows that must be computed, only those `worth_keeping` are stored."""
        self._clock += 1
        self._used[self._slot[rows[self._slot[rows] >= 0]]] = self._clock
        self._store(worth_keeping[self._slot[worth_keeping] < 0])
        held = self._slot[rows] >= 0
        subtract_rows(g, self._rows, self._slot[rows[held]], steps[held])
        g -= self._kernel.times(self._index, self._index[rows[~held]], steps[~held])

    def _store(self, rows: Indices) -> None:
        slots = self._used.argsort(kind="stable")[: min(len(rows), np.count_nonzero(self._used < self._clock))]
        rows, evicted = rows[: len(slots)], self._owner[slots]
        self._slot[evicted[evicted >= 0]] = -1
        self._slot[rows], self._owner[slots], self._used[slots] = slots, rows, self._clock
        self._kernel.write(self._rows, slots, self._index[rows], self._index)
