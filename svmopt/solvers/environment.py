"""The floating-point environment that every solver runs in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def solver_environment() -> Iterator[None]:
    """One BLAS thread, and no floating-point warnings.

    NumPy and SciPy each bring a thread pool, and on matrices of this size the two mostly wait for each other.
    An overflow needs no warning, as the certificate fails on whatever it spoils.
    """
    with _pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
