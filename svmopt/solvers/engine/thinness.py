"""Stop early on an RBF hard margin that floating point cannot certify.

Such a margin exists for any distinct points, so no witness ends the search on classes that overlap.
"""

from collections.abc import Callable
from typing import TypeAlias

from svmopt.programs.program import Point, Program

Hopeless: TypeAlias = Callable[[Program, Point], bool]

MAX_NORM_SQUARED = 1e9  # from about 1e7, rounding α alone moves the margins by more than the gap allowed


def never(program: Program, point: Point) -> bool:
    return False


def too_thin(program: Program, point: Point) -> bool:
    """Whether ‖w‖² is past the limit. It grows from stage to stage, whereas Σα can overshoot."""
    v = point.v
    return bool(point.alpha.sum() > MAX_NORM_SQUARED and v @ program.A.apply(v) > MAX_NORM_SQUARED)
