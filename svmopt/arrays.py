"""Array types, and the few operations that must treat dense and sparse matrices alike."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a 2-D Array or a scipy.sparse.csr_array; SciPy ships no types to say so

EPS = float(np.finfo(np.float64).eps)
BLOCK_ENTRIES = 1 << 17  # one megabyte of floats, so that a block stays in the processor's cache


def dense(X: Matrix) -> Array:
    """X as a NumPy array."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `length`."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def column_range(X: Matrix) -> tuple[Array, Array]:
    """The least and the greatest value of each column."""
    if not sparse.issparse(X):
        return X.min(axis=0), X.max(axis=0)
    start = np.where(np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0], 0.0, np.inf)
    low, high = start, np.where(start == 0, 0.0, -np.inf)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def squared_norms(X: Matrix) -> Array:
    """‖x‖² of each row."""
    return np.asarray(X.power(2).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X))


def shifted(X: Matrix, centre: Array) -> Matrix:
    """X − centre. Columns whose centre is 0 stay sparse, and a centre of all zeros costs no copy."""
    if not centre.any():
        return X
    if sparse.issparse(X):
        return sparse.csr_array(X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None]))
    return X - centre


def with_ones(X: Matrix) -> Matrix:
    """X with a last column of ones."""
    ones = np.ones((X.shape[0], 1))
    return sparse.hstack([X, sparse.csr_array(ones)], format="csr") if sparse.issparse(X) else np.hstack([X, ones])
