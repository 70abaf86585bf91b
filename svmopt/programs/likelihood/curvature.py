"""The Hessian of the softmax objective in a basis: as a product, as a diagonal, and as a factored matrix.

Between classes k ≠ l the loss has the block −Σ sᵢ pᵢₖ pᵢₗ zᵢzᵢᵀ, and each block on the diagonal is minus the sum of
the others in its row. Built that way nothing cancels, so a class that is all but separated keeps its curvature.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from svmopt.arrays import BLOCK_ENTRIES, EPS, Array, blocks, dense
from svmopt.programs.likelihood.basis import Basis
from svmopt.programs.likelihood.objective import Fit

LEAST_CURVATURE = 1e-200  # stands in for a curvature of 0, and is far enough from underflow to divide by
LEAST_BLOCK_ROWS = 256  # matrix products over fewer rows than this run below full speed


def hessian_times(basis: Basis, fit: Fit, U: Array) -> Array:
    scores = np.ascontiguousarray(U @ basis.Z.T)
    scores -= scores.take(fit.program.own)
    penalty = basis.reduce(fit.program.ridge * basis.expand(U))
    return np.asarray(fit.residual_change(scores) @ basis.Z + penalty)


def pair_gram(basis: Basis, left: Array, right: Array) -> Array:
    """Σᵢ Σ_{k<l} leftₖᵢ rightₗᵢ (eₖ − eₗ)(eₖ − eₗ)ᵀ ⊗ zᵢzᵢᵀ, shaped (K, D, K, D)."""
    (K, n), D = left.shape, basis.Z.shape[1]
    H = np.zeros((K * D, K * D))
    for rows in blocks(n, max(BLOCK_ENTRIES // max(K * D, 1), LEAST_BLOCK_ROWS)):
        Z = np.ascontiguousarray(dense(basis.Z[rows]).T)
        later = (right[1:, None, rows] * Z).reshape((K - 1) * D, Z.shape[1])
        for k in range(K - 1):
            H[(k + 1) * D :, k * D : (k + 1) * D] -= later[k * D :] @ (left[k, rows] * Z).T
    H = (H + H.T).reshape(K, D, K, D)
    H[np.arange(K), :, np.arange(K)] = -H.sum(axis=2)
    return H


@dataclass(frozen=True, eq=False)
class Curvature:
    """A Hessian to solve with: its diagonal, and the Cholesky factor of it scaled to a diagonal of ones, or None."""

    diagonal: Array
    factor: Array | None = None

    def consistent(self, gradient: Array) -> Array:
        """The gradient with a sum of 0 over the classes, as it would have without rounding.

        The classes of most curvature have the most rounding error, and take the correction.
        """
        return np.asarray(gradient - self.diagonal / self.diagonal.sum(axis=0) * gradient.sum(axis=0))

    def solve(self, gradient: Array) -> Array:
        """H⁻¹ gradient, with a sum of 0 over the classes."""
        if self.factor is None or not gradient.size:
            step = gradient / self.diagonal
        else:
            root = np.sqrt(self.diagonal)
            step = linalg.lapack.dpotrs(self.factor, (gradient / root).ravel(), lower=True)[0]
            step = step.reshape(root.shape) / root
        return np.asarray(step - step.sum(axis=0) / len(step))


def diagonal_curvature(basis: Basis, fit: Fit) -> Curvature:
    program = fit.program
    variance = np.abs(fit.residual) * np.where(fit.residual < 0, fit.P, 1 - fit.P)
    penalty = program.ridge if basis.B is None else program.ridge @ basis.B**2
    return Curvature(np.maximum(variance @ basis.Z**2 + penalty, LEAST_CURVATURE))


def factored_curvature(basis: Basis, fit: Fit, *, from_below: bool = False) -> Curvature:
    """The Hessian, raised by its rounding error so that it can be factored. If it still can't, the factor is None.

    `from_below` lowers it by that error instead, so that a factor shows the true Hessian to be at least as large.
    """
    H = pair_gram(basis, fit.P * fit.program.s, fit.P)
    K, D = H.shape[:2]
    ridge = basis.ridge()
    H -= ridge[:, None, :] / K
    H[np.arange(K), :, np.arange(K)] += ridge
    diagonal = np.maximum(np.einsum("kjkj->kj", H), LEAST_CURVATURE)
    root = np.sqrt(diagonal)
    H /= root[:, :, None, None]
    H /= root
    # Adding one vector to every class changes no probability. Those directions get a curvature of 1.
    idle = np.sqrt(diagonal / diagonal.sum(axis=0)).T
    H[:, np.arange(D), :, np.arange(D)] += idle[:, :, None] * idle[:, None, :]
    H = H.reshape(K * D, K * D)
    H.flat[:: K * D + 1] += (-1 if from_below else 1) * EPS * (16 + K * D + np.sqrt(len(fit.losses)))
    factor, failed = linalg.lapack.dpotrf(H.T, lower=True, overwrite_a=True)
    return Curvature(diagonal, None if failed else factor)
