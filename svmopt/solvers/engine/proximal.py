"""The proximal point method on the dual of a hinge program.

Each stage maximises the dual less Σ (α − α₀)²/2σ, about the last stage's α₀, which is the same as minimising a
smoothed hinge in the primal (see `newton`). Then σ grows, and the smoothing sharpens.

Two things spare a long program most of its rows. The first, blunt stages run on samples. Later ones run on the
rows near the margin, with the other multipliers held, and take in any held row that then objects.
"""

from dataclasses import replace

import numpy as np

from svmopt import progress
from svmopt.arrays import Array, Indices
from svmopt.programs.program import Point, Program
from svmopt.programs.rows import FeatureRows
from svmopt.solvers.engine.newton import minimise

GROWTH = 5.0
MAX_STAGES = 40
TOLERANCE = 1e-8  # on the shortfall of the rows whose α still moves, relative to the margin
MAX_STIFFNESS = 1e6  # the first σ‖a‖², when the cap is too large to say where to begin
MIN_SHRINK_ROWS = 1_000  # fewer rows than this cost less than choosing among them
SAMPLE_ROWS_PER_COLUMN = 12
REACH = 1.5  # rows are near if they lie within this many of the last stage's typical moves


def approach(program: Program, start: Point | None = None, sharpness: float = 1.0, unit: float = 1.0) -> Point:
    """A point near the optimum of a program whose margin is `unit` wide.

    The first stage smooths the hinge over 2/sharpness of the margin, so a good start deserves a high sharpness.
    """
    sigma = _first_sigma(program, unit) * sharpness
    moved: Array | None = None
    if start is None:
        point, shortfall, moved, sigma = _from_samples(program, sigma)
    else:
        point, shortfall = start, program.shortfall(start)
    shrunk = _Shrunk(program)
    for stage in range(MAX_STAGES):
        progress.report("Newton stages", stage)
        stiffness = sigma * program.share
        reached, new_shortfall = shrunk.minimise(point, shortfall, stiffness, moved)
        if not np.isfinite(new_shortfall).all():
            break
        change = np.abs((reached.alpha - point.alpha) / stiffness).max()
        point, shortfall, moved = reached, new_shortfall, np.abs(new_shortfall - shortfall)
        if change <= TOLERANCE * unit:
            break
        sigma *= GROWTH
    return point


def _first_sigma(program: Program, unit: float) -> float:
    some = program.take(np.arange(0, len(program), -(-len(program) // 64)))
    curvature = float(some.share @ some.A.diagonal()) / len(some) or 1.0
    return min(float(some.cap[0] / some.share[0]) / (2 * unit), MAX_STIFFNESS / curvature)


def _from_samples(program: Program, sigma: float) -> tuple[Point, Array, Array | None, float]:
    """Run the first stages on growing samples. Returns the point, its shortfall, its last move, and σ."""
    point = before = program.origin()
    sizes = [int(len(program) / GROWTH**k) for k in range(12, 0, -1)]
    sizes = [size for size in sizes if size >= max(SAMPLE_ROWS_PER_COLUMN * program.A.width, 200)]
    if not sizes or not isinstance(program.A, FeatureRows):
        return point, program.shortfall(point), None, sigma
    for size in sizes:
        # One row from each of `size` equal runs; the golden ratio keeps the choice out of step with any period.
        runs = np.arange(size)
        sample = program.take(((runs + runs * 0.6180339887 % 1) * (len(program) / size)).astype(np.intp))
        factor = len(program) / size
        sample = replace(sample, cap=factor * sample.cap)
        start = Point(point.v, point.b, np.zeros(size))
        before, (point, _) = point, minimise(sample, start, sample.shortfall(start), sigma * factor * sample.share)
        sigma *= GROWTH
    point = Point(point.v, point.b, np.zeros(len(program)))
    moved = np.abs(program.margins(point.v - before.v, point.b - before.b))
    return point, program.shortfall(point), moved, sigma


class _Shrunk:
    """Minimises one stage after another on a working set of rows, which it keeps while it serves."""

    def __init__(self, program: Program) -> None:
        self.whole = self.part = program
        self.rows: Indices | None = None
        self.held = np.zeros(0)

    def minimise(self, point: Point, shortfall: Array, sigma: Array, moved: Array | None) -> tuple[Point, Array]:
        whole = self.whole
        if moved is not None and len(self.part) > MIN_SHRINK_ROWS and isinstance(whole.A, FeatureRows):
            z = point.alpha + sigma * shortfall
            near = np.flatnonzero(np.maximum(-z, z - whole.cap) <= sigma * (moved + REACH * moved.mean()))
            if 0 < len(near) < len(self.part) / 2:
                self._restrict(near, Point(point.v, point.b, np.clip(z, 0, whole.cap)))
        if self.rows is None:
            return minimise(whole, point, shortfall, sigma)

        reached = point
        while True:
            rows = self.rows
            start = Point(reached.v, reached.b, point.alpha[rows])
            reached, _ = minimise(self.part, start, shortfall[rows], sigma[rows])
            shortfall = whole.shortfall(reached)
            alpha = np.minimum(np.maximum(point.alpha + sigma * shortfall, 0), whole.cap)
            working = alpha != self.held
            working[rows] = True
            if np.count_nonzero(working) == len(rows):
                return Point(reached.v, reached.b, alpha), shortfall
            self._restrict(np.flatnonzero(working), Point(reached.v, reached.b, self.held))

    def _restrict(self, rows: Indices, point: Point) -> None:
        self.rows, self.held = rows, point.alpha
        self.part, _ = self.whole.restrict(rows, point)
