"""Semismooth Newton on a smoothed hinge.

Given an anchor α₀ and a stiffness σ, each row's hinge is replaced by the convex function of its shortfall r whose
derivative is the multiplier clip(α₀ + σ share r, 0, cap). The free rows are those where it is not clipped.
"""

from dataclasses import dataclass

import numpy as np

from svmopt.arrays import Array
from svmopt.programs.program import Point
from svmopt.solvers.engine.directions import Directions
from svmopt.solvers.linesearch import exact_step

MAX_STEPS = 100
DECREASE = 0.1  # stop once a long step promises this little of what the best one did; the next stage goes on
OVERSHOOT = 0.1  # a full step is taken if the slope at its end is below this much of the slope at its start


@dataclass(frozen=True, eq=False)
class Reached:
    """A point with its shortfall. `foreseen` says that the guessed split was exactly right."""

    point: Point
    shortfall: Array
    foreseen: bool = False


def minimise(directions: Directions, start: Reached, sigma: float, guess: Array | None) -> Reached:
    """The minimiser and its multipliers, for the anchor start.point.alpha.

    The first step assumes the split that the multipliers `guess` have. When σ has just grown, the last stage's
    split is a far better guess than the one that the start's shortfall gives.
    """
    program = directions.program
    A, E, cap, stiffness = program.A, program.E, program.cap, sigma * program.share
    v, b, shortfall = start.point.v, start.point.b, start.shortfall
    z = start.point.alpha + stiffness * shortfall
    alpha = z.clip(0, cap)
    promised, foreseen = 0.0, False
    for _ in range(MAX_STEPS):
        free = z == alpha if guess is None else (guess > 0) & (guess < cap)
        assumed = alpha if guess is None else np.where(free, z, guess)
        down_v, down_b = program.base + A.pull(assumed) - v, program.imbalance + assumed.dot(E)
        dv, db = directions.solve(free, sigma, down_v, down_b)
        A_dv = A.apply(dv)
        gain = A_dv + E.dot(db)
        slope = -A.inner(down_v, dv, A_dv) - float(down_b @ db)
        fall = stiffness * gain
        z_end = z - fall
        alpha_end = z_end.clip(0, cap)
        exact = not (alpha_end != np.where(free, z_end, assumed)).any()
        guessed, foreseen = guess is not None, exact and guess is not None
        if guessed:
            slope += float(gain @ (assumed - alpha))
            guess = None
        if not (exact or slope < 0):
            if guessed:
                continue
            break

        t, curvature = 1.0, max(A.inner(dv, dv, A_dv), 0.0)
        if not exact and slope + curvature + float(gain @ (alpha - alpha_end)) > -OVERSHOOT * slope:
            moving = (alpha_end != alpha).nonzero()[0]
            dz = -fall[moving]
            t = exact_step(slope, curvature, z[moving], dz, cap[moving], -dz * gain[moving])
            z_end = z - t * fall
            alpha_end, dv, db, gain = z_end.clip(0, cap), t * dv, t * db, t * gain
        v, b, shortfall, z, alpha = v + dv, b + db, shortfall - gain, z_end, alpha_end
        promised = max(promised, -slope)
        if exact or (not guessed and t > 0.5 and -slope < DECREASE * promised):
            break
    return Reached(Point(v, b, alpha), shortfall, foreseen)
