"""Semismooth Newton on a smoothed hinge.

Given an anchor α₀ and a stiffness σ for each row, the hinge is replaced by the convex function of the shortfall r
whose derivative is the multiplier clip(α₀ + σr, 0, cap). Only the rows where it is unclipped, the free rows, add
curvature: the Hessian in (v, b) is diag(I, 0) + Σ σ (a, e)(a, e)ᵀ over them.
"""

import numpy as np
from scipy import sparse

from svmopt.arrays import BLOCK_ENTRIES, Array, Indices, blocks, dense
from svmopt.programs.program import Point, Program
from svmopt.programs.rows import MAX_GRAM_ROWS, FeatureRows, Rows
from svmopt.solvers.linesearch import exact_step
from svmopt.solvers.systems import conjugate_gradients, solve_positive

MAX_STEPS = 100
DAMPING = 1e-9  # the curvature lent to b, relative to one row's, for when no free row gives it any
DECREASE = 1e-4  # stop once a step promises this little of what the first one did; the next stage goes on
MAX_SPARSE_ORDER = 1_000  # above this order, a sparse system is quicker by conjugate gradients
CG_ACCURACY = 1e-4


def minimise(program: Program, start: Point, shortfall: Array, sigma: Array) -> tuple[Point, Array]:
    """The minimiser and its multipliers, for the anchor start.alpha; and its shortfall, given the start's."""
    A, E, cap = program.A, program.E, program.cap
    v, b = start.v, start.b
    z = start.alpha + sigma * shortfall
    alpha = np.minimum(np.maximum(z, 0), cap)
    damping, promised = DAMPING * float(sigma[0]), 0.0
    for _ in range(MAX_STEPS):
        free = np.flatnonzero(z == alpha)
        down_v, down_b = program.base + A.pull(alpha) - v, program.imbalance + alpha.dot(E)
        dv, db = _direction(A, E, free, sigma[free], down_v, down_b, damping)
        A_dv = A.apply(dv)
        gain = A_dv + E.dot(db)
        slope = -A.inner(down_v, dv, A_dv) - float(down_b @ db)
        if not slope < 0:
            break
        promised = max(promised, -slope)

        dz = -sigma * gain
        z_end = z + dz
        alpha_end = np.minimum(np.maximum(z_end, 0), cap)
        moving = np.flatnonzero(alpha_end != alpha)
        smooth = len(moving) <= len(free) and np.array_equal(np.flatnonzero(z_end == alpha_end), free)
        t, dz_moving = 1.0, dz[moving]
        if not smooth:
            curvature = max(A.inner(dv, dv, A_dv), 0.0)
            t = exact_step(slope, curvature, z[moving], dz_moving, cap[moving], -dz_moving * gain[moving])
        v, b, shortfall = v + t * dv, b + t * db, shortfall - t * gain
        if t == 1:
            z, alpha = z_end, alpha_end
        else:
            z += t * dz
            alpha[moving] = np.minimum(np.maximum(z[moving], 0), cap[moving])
        if smooth or (t > 0.5 and -slope < DECREASE * promised):
            break
    return Point(v, b, alpha), shortfall


def _direction(
    A: Rows, E: Array, free: Indices, sigma: Array, down_v: Array, down_b: Array, damping: float
) -> tuple[Array, Array]:
    """Solve Newton's equations in the smaller of two spaces: the columns, or the free rows."""
    if not len(free):
        return down_v, down_b / damping
    is_sparse = isinstance(A, FeatureRows) and sparse.issparse(A.X)
    limit = MAX_SPARSE_ORDER if is_sparse else MAX_GRAM_ROWS
    if isinstance(A, FeatureRows) and A.width <= min(limit, 2 * len(free) + 64):
        H = _hessian(A, E, free, sigma)
        H.flat[:: len(H) + 1] += np.append(np.ones(A.width), np.full(E.shape[1], damping))
        step = solve_positive(H, np.concatenate([down_v, down_b]))
        return step[: A.width], step[A.width :]

    # With y = σ (A dv + E db) on the free rows: dv = down_v − Aᵀy, and (A Aᵀ + 1/σ) y = A down_v + E db.
    part, E = A.take(free), E[free]
    right = np.column_stack([A.apply(down_v)[free], E])
    if len(free) <= limit:
        Q = part.gram()
        Q.flat[:: len(Q) + 1] += 1 / sigma
        Y = solve_positive(Q, right)
    else:
        diagonal = part.diagonal() + 1 / sigma
        Y = np.column_stack(
            [
                conjugate_gradients(lambda y: part.apply(part.pull(y)) + y / sigma, diagonal, column, CG_ACCURACY)
                for column in right.T
            ]
        )
    db = down_b
    if len(db):
        db = solve_positive(E.T @ Y[:, 1:] + damping * DAMPING * np.eye(len(db)), down_b - Y[:, 0] @ E)
    y = np.zeros(len(A))
    y[free] = Y[:, 0] + Y[:, 1:] @ db
    return down_v - A.pull(y), db


def _hessian(A: FeatureRows, E: Array, free: Indices, sigma: Array) -> Array:
    """Σ σ (a, e)(a, e)ᵀ over the free rows, a block at a time."""
    order = A.width + E.shape[1]
    H = np.zeros((order, order))
    for part in blocks(len(free), max(BLOCK_ENTRIES // order, order)):
        rows, root = free[part], np.sqrt(sigma[part])[:, None]
        Z = np.empty((len(rows), order))
        np.multiply(dense(A.X[rows]), root * A.signs[rows, None], out=Z[:, : A.width])
        np.multiply(E[rows], root, out=Z[:, A.width :])
        H += Z.T @ Z
    return H
