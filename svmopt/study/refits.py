"""The fast route to the optimum without one row: withdraw its α, refine, and certify.

The compiled steps only find the split, and see only the rows near the margin. The values come from refining that
split against the data, and the certificate is that of the whole program, as in `solve`.
"""

from dataclasses import replace

import numpy as np

from svmopt.arrays import EPS, Array, Indices
from svmopt.certificates.hinge import NEAR, judge
from svmopt.programs.program import Point, Program
from svmopt.programs.rows import MAX_GRAM_ROWS, KernelRows
from svmopt.solvers.finish.face import Face
from svmopt.solvers.finish.intercepts import canonical_intercept
from svmopt.solvers.svm import SETTLED
from svmopt.study.withdrawal import append, remove, solve_basis, withdraw

SPARE_ROWS = 1_500  # the rows nearest the margin that may join the basis, beyond the free ones
SPARE_BASIS = 200  # the basis may grow by this many rows
STEPS_PER_ROW = 4
REFINEMENTS = 3  # at most; each gains the digits that the Gram matrix's condition leaves


class Refits:
    """What the refits of one optimum share: the Gram matrix near the margin, and the factor of the basis."""

    def __init__(self, program: Program, point: Point) -> None:
        if isinstance(program.A, KernelRows):
            program = replace(program, A=program.A.holding())
        self.program, self.point = program, point
        self.norms = np.sqrt(np.abs(program.A.diagonal()))
        self.e = program.E.sum(axis=1)
        self.shortfall = program.shortfall(point)
        free = (point.alpha > 0) & (point.alpha < program.cap)
        distance = np.where(free, -1, np.where(program.cap > 0, np.abs(self.shortfall), np.inf))
        self.near = near = np.sort(distance.argsort()[: min(free.sum() + SPARE_ROWS, MAX_GRAM_ROWS)])

        self.lift = float(np.mean(self.norms[near] ** 2)) or 1.0
        self.H = np.ascontiguousarray(program.A.take(near).gram())
        self.H += np.outer(self.lift * self.e[near], self.e[near])
        independent = near.searchsorted(Face(program, near[free[near]]).basis)
        room = min(len(independent) + SPARE_BASIS, len(near), program.A.width + 1)
        self.L, self.basis, self.size = np.zeros((room, room)), np.zeros(room, dtype=np.intp), 0
        for row in independent:
            self.size = append(self.H, self.L, self.basis, self.size, row)
        self._scratch = self.L.copy()

    def margin_without(self, row: int) -> float | None:
        """The row's margin under the canonical optimum of the other rows, or None if that was not settled."""
        cap = self.program.cap.copy()
        cap[row] = 0
        program = replace(self.program, cap=cap)
        alpha, basis = self._withdrawn(program, row)
        if basis is None:
            return None
        change = alpha - self.point.alpha
        point = Point(self.point.v + program.A.pull(change), self.point.b, alpha)
        for _ in range(REFINEMENTS):
            point = self._refined(program, point, basis)
            canonical = _canonical(program, point)
            verdict = judge(program, canonical)
            if verdict.certificate.certified:
                # A certified v may still be lost in the rounding of Aᵀα, when C is huge.
                sharp = EPS * (self.norms @ alpha) * self.norms[row] <= SETTLED * (1 + verdict.norm * self.norms[row])
                return float(verdict.margins[row]) if sharp else None
        return None

    def _withdrawn(self, program: Program, row: int) -> tuple[Array, Indices | None]:
        """α without the row, and the basis as places in `near`. Its factor is left in the scratch matrix."""
        near, size, L, basis = self.near, self.size, self._scratch, self.basis.copy()
        L[:size, :size] = self.L[:size, :size]
        alpha = self.point.alpha.copy()
        amount, alpha[row] = alpha[row], 0.0
        for place in np.flatnonzero(near[basis[:size]] == row):
            size = remove(L, basis, size, place)
        if amount:
            moved, e, sign = alpha[near], self.e[near], self.e[row]
            column, limit = self._column(row), STEPS_PER_ROW * len(near)
            shortfall = self.shortfall[near]
            size = withdraw(self.H, e, program.cap[near], column, sign, amount, moved, shortfall, L, basis, size, limit)
            alpha[near] = moved
        return alpha, basis[:size] if size >= 0 else None

    def _column(self, row: int) -> Array:
        """The column that H has, or would have, for a row."""
        near, A = self.near, self.program.A
        if len(near) == len(A):
            return np.asarray(self.H[row])
        return np.asarray(A.apply(A.pull(np.eye(1, len(A), row)[0]))[near] + self.lift * self.e[row] * self.e[near])

    def _refined(self, program: Program, point: Point, basis: Indices) -> Point:
        """One Newton step on the basis's equations. v moves by the change of α, and is never rebuilt from α."""
        near = self.near
        e, excess = self.e[near], -float(self.e @ point.alpha)
        shortfall = program.shortfall(point)[near] + self.lift * excess * e
        step, b_step = solve_basis(self._scratch, basis, len(basis), e, shortfall, excess)
        change = np.zeros(len(program))
        change[near[basis]] = step
        return program.within_bounds(Point(point.v + program.A.pull(change), point.b + b_step, point.alpha + change))


def _canonical(program: Program, point: Point) -> Point:
    """The point with the midpoint b.

    One α a hair from its bound would pin b to an end of its interval. So unless some α is clearly free, all go to
    their nearer bound, and the certificate fails if one did not belong there.
    """
    alpha, cap = point.alpha, program.cap
    if not len(point.b) or np.minimum(alpha, cap - alpha).max() > NEAR * alpha.max():
        return point
    bounded = program.within_bounds(Point(point.v, point.b, np.where(alpha > cap / 2, cap, 0.0)))
    return canonical_intercept(program, bounded, point.b, 1.0)[0]
