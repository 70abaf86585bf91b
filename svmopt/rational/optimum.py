"""The one answer of an exact program: the α of least Σ α²/share, and the middle or the least intercepts."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from svmopt import progress
from svmopt.arrays import Array, Indices, Mask
from svmopt.errors import NotCertifiedError
from svmopt.problems import SVM
from svmopt.programs.program import Point
from svmopt.programs.translation import program_of
from svmopt.rational.faces import Diagonal, Face, Semidefinite
from svmopt.rational.matrices import independent, times, to_flint, zeros
from svmopt.rational.pivoting import CAP, FREE, ZERO, BoxProgram, Guess, Unbounded, minimise
from svmopt.rational.program import ExactProgram
from svmopt.rational.reading import Fractions, Integers, fractions, objects, over_one_denominator

PIVOTS_PER_ROW = 50  # a start from nothing takes two or three
GUESS_BITS = 64  # the least guessed α is rounded to an integer of at least this many bits


@dataclass(frozen=True, eq=False)
class Hint:
    """A float answer, on the rows of the float program: α, its caps, and how far each row is from its margin."""

    alpha: Array
    cap: Array
    distance: Array

    @staticmethod
    def of(problem: SVM, start: Point) -> "Hint":
        program = program_of(problem)
        with np.errstate(all="ignore"):
            distance = np.abs(program.shortfall(start))
        alpha = np.clip(np.nan_to_num(start.alpha, posinf=0.0), 0, program.cap)
        return Hint(alpha, program.cap, distance)

    def fineness(self, unit: int) -> int:
        """The power of two by which `unit` must grow for α·unit to lose nothing when rounded to integers."""
        exponent = math.frexp(self.alpha[self.alpha > 0].min(initial=1.0))[1]
        return 1 << max(GUESS_BITS - exponent - unit.bit_length(), 0)


@dataclass(frozen=True, eq=False)
class Optimum:
    """On the rows of the float program. For a kernel, v is α. `b_play` is how far a binary b may move either way.

    `side` is the sign of margin − target, and means nothing for a row of weight 0.
    """

    v: Fractions
    b: Fractions
    b_play: Fraction | float
    alpha: Fractions
    full: Mask  # α is at its cap
    side: Indices
    objective: Fraction


@dataclass(frozen=True, eq=False)
class Witness:
    """Weights u ≥ 0, not all 0, with Aᵀu = 0 and Eᵀu = 0: no hard margin exists."""

    weights: Fractions


def optimum(program: ExactProgram, hint: Hint | None, binary: bool, max_pivots: int | None = None) -> Optimum | Witness:
    """Solve a program, and return only if its primal and dual values are equal."""
    quadratic, n = program.quadratic, len(program)
    max_pivots = PIVOTS_PER_ROW * (n + 10) if max_pivots is None else max_pivots
    if program.C == 0:
        return _without_loss(program)
    # In the box program α is `unit` times larger, and margins are `unit · squared` times larger.
    squared = program.denominator ** (1 if quadratic.is_gram else 2)
    cap, unit = (None, 1) if program.C is None else over_one_denominator(program.C * program.share)
    finer = program.target.denominator * (1 if hint is None else hint.fineness(unit))
    cap, unit = None if cap is None else cap * finer, unit * finer
    target = np.full(n, int(program.target * unit * squared), dtype=object)
    box = BoxProgram(quadratic, target, zeros(quadratic.E.shape[1]), cap)
    guess = Guess.all(ZERO, n) if hint is None else _guess(program, hint, box, unit)

    progress.report("solving exactly")
    try:
        face = minimise(box, guess, max_pivots)
    except Unbounded as unbounded:
        return Witness(_spread(program, fractions(unbounded.ray, unbounded.ray.sum())))
    progress.report("choosing among equal optima")
    alpha, below = _least_alpha(program, box, face, guess, max_pivots)
    b, play = _intercepts(box, face, binary, max_pivots)
    b, b_below = over_one_denominator(b)

    excess = (face.gradient - quadratic.E @ face.b) * b_below + quadratic.E @ b
    above = face.denominator * b_below
    pulled, full = quadratic.pull(alpha), (alpha == box.caps * below) & (cap is not None)
    norm_squared = _ratio(alpha @ quadratic.apply(alpha) if quadratic.is_gram else pulled @ pulled, below * below)
    primal = _ratio(face.alpha @ (face.gradient + target * face.denominator), face.denominator**2) / 2
    primal += _ratio(box.caps @ np.maximum(-excess, 0), above)
    dual = _ratio(target @ alpha, below) - norm_squared / 2
    feasible = (alpha >= 0).all() and ((excess >= 0) if cap is None else (alpha <= cap * below)).all()
    if not feasible or (alpha @ quadratic.E).any() or primal != dual:
        raise NotCertifiedError("The exact primal and dual values differ. Please report this problem.")

    spread = _spread(program, fractions(alpha, below * unit))
    return Optimum(
        spread if quadratic.is_gram else fractions(pulled, below * unit * program.denominator),
        fractions(b, above * unit * squared) if binary or not len(b) else _centred(b, above * unit * squared),
        play / int(face.denominator * unit * squared),
        spread,
        full[program.merged] & (program.merged >= 0),
        ((excess > 0).astype(np.intp) - (excess < 0))[program.merged],
        dual / (unit * unit * squared),
    )


def _without_loss(program: ExactProgram) -> Optimum:
    """C = 0."""
    quadratic, rows = program.quadratic, len(program.merged)
    v, b, alpha = (
        np.full(length, Fraction(0))
        for length in (rows if quadratic.is_gram else quadratic.M.shape[1], quadratic.E.shape[1], rows)
    )
    play = math.inf if len(b) else Fraction(0)
    return Optimum(v, b, play, alpha, np.ones(rows, dtype=bool), np.full(rows, -1), Fraction(0))


def _guess(program: ExactProgram, hint: Hint, box: BoxProgram, unit: int) -> Guess:
    counted = program.merged >= 0
    alpha, room = (np.bincount(program.merged[counted], each[counted]) for each in (hint.alpha, hint.cap - hint.alpha))
    distance = np.zeros(len(program))
    distance[program.merged[counted]] = hint.distance[counted]
    split = np.where(alpha == 0, ZERO, np.where(room == 0, CAP, FREE))
    values = np.where(split == CAP, box.caps, 0)
    values[split == FREE] = [int(Fraction(each) * unit) for each in np.nan_to_num(alpha[split == FREE])]
    return Guess(split, np.lexsort((distance, -np.minimum(alpha, room))), values)


def _least_alpha(
    program: ExactProgram, box: BoxProgram, face: Face, guess: Guess, max_pivots: int
) -> tuple[Integers, int]:
    """Only rows on the margin can trade α, and only in ways that leave Aᵀα and Eᵀα as they are."""
    rows = guess.order[face.gradient[guess.order] == 0]
    span = program.quadratic.span(rows)
    E = span[:, independent(span.T)]
    if E.shape[1] == len(rows):
        return face.alpha, face.denominator
    share, _ = over_one_denominator(program.share[rows])
    cap = None if box.cap is None else box.cap[rows] * face.denominator
    least = BoxProgram(Diagonal(share, E), zeros(len(rows)), times(to_flint(E.T), face.alpha[rows]), cap)
    split = np.full(len(rows), FREE) if guess.alpha is None else guess.split[rows]
    found = minimise(least, Guess(split, np.arange(len(rows))), max_pivots)
    alpha = face.alpha * found.denominator
    alpha[rows] = found.alpha
    return alpha, face.denominator * found.denominator


def _intercepts(box: BoxProgram, face: Face, binary: bool, max_pivots: int) -> tuple[Fractions, Fraction]:
    """The chosen b and its play, in the units of the face's numerators.

    A row whose α is below its cap needs e·b ≥ its shortfall without b, and one whose α is above 0 needs the reverse.
    """
    E = box.quadratic.E
    if not E.shape[1]:
        return zeros(0), Fraction(0)
    shortfall = E @ face.b - face.gradient
    tightest: dict[tuple[int, ...], int] = {}
    for sign, rows in ((1, ~box.at_cap(face)), (-1, face.alpha > 0)):
        for e, bound in zip(map(tuple, sign * E[rows]), sign * shortfall[rows], strict=True):
            tightest[e] = max(tightest.get(e, bound), bound)
    if binary:
        low, high = int(tightest[(1,)]), -int(tightest[(-1,)])
        return objects([Fraction(low + high, 2)]), Fraction(high - low, 2)
    # The least b that meets these bounds is a small hard margin of its own.
    normals = np.array([(*e, -sum(e)) for e in tightest], dtype=object)
    quadratic = Semidefinite(normals, normals[:, :0])
    least = BoxProgram(quadratic, objects(tightest.values()), zeros(0), None)
    found = minimise(least, Guess.all(ZERO, len(normals)), max_pivots)
    b = quadratic.pull(found.alpha)
    return fractions(b[:-1] - b[-1], found.denominator), Fraction(0)


def _centred(differences: Integers, denominator: int) -> Fractions:
    """The intercepts that sum to 0, from each one's excess over the last."""
    b = np.append(differences, zeros(1))
    return fractions(b * len(b) - b.sum(), denominator * len(b))


def _spread(program: ExactProgram, alpha: Fractions) -> Fractions:
    """Twins share their α by weight."""
    result = alpha[program.merged]
    shared = program.portion != 1
    result[shared] *= program.portion[shared]
    return result


def _ratio(numerator: Any, denominator: Any) -> Fraction:
    return Fraction(int(numerator), int(denominator))
