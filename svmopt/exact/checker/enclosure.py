"""The proof that intervals hold an RBF optimum, which is not rational."""

import decimal
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import isqrt
from typing import Any, NamedTuple

from .choices import best_intercepts
from .data import Data, dot, number, require, table, whole

MAX_PRECISION = 1 << 14  # beyond any that svmopt writes; it keeps a damaged file from hanging
KERNEL_ERROR = 2  # a value of the RBF kernel is within this many units of 2^−precision


class Bounds(NamedTuple):
    """The optimum's ends of b and its margins are within `reach` of these, and so is its w of the given α's."""

    ends: tuple[Fraction, Fraction]
    margins: list[Fraction]
    objective: tuple[Fraction, Fraction]  # the least and the most that it can be
    reach: Fraction


def bounds(y: list[int], alpha: list[Any], caps: list[Any], sums: list[Any], intercept: str, precision: int) -> Bounds:
    """What a feasible α says of the RBF optimum. `sums` is Σⱼ αⱼyⱼK(xᵢ, xⱼ), from kernel values of that precision.

    The dual is 1-strongly concave in w, so ‖w − w*‖² ≤ 2·gap; and ‖φ(x)‖² ≤ 2, so no score is off by more than
    2√gap. The best b moves no further than the scores, and a margin is a score plus b.
    """
    error = KERNEL_ERROR * sum(alpha) / Fraction(1 << precision)
    b = dot(alpha, y) if intercept == "penalized" else Fraction(0)
    kinks = [(sign - score, sign, cap) for sign, score, cap in zip(y, sums, caps, strict=True)]
    ends = best_intercepts(kinks) if intercept == "free" else (b, b)
    margins = [sign * (score + sum(ends) / 2) for sign, score in zip(y, sums, strict=True)]
    norm = dot(alpha, margins) + error * sum(alpha)
    if caps[0] is None:
        require(min(margins) > error, "α does not separate the classes")
        primal = norm / (min(margins) - error) ** 2 / 2
    else:
        primal = norm / 2 + dot(caps, (max(1 + error - margin, 0) for margin in margins))
    dual = sum(alpha) - norm / 2
    root = Fraction(isqrt(int((primal - dual) * 4**precision)) + 1, 1 << precision)
    return Bounds(ends, margins, (dual, primal), 2 * (2 * root + error))


def check_enclosure(data: Data, answer: Any) -> None:
    """The RBF optimum is within `radius` of the stated α, b_interval and objective, and has the stated split."""
    radius, precision = number(answer["radius"]), answer["precision"]
    require(data.name == "rbf" and data.C != 0 and radius > 0 and 0 < precision <= MAX_PRECISION, "it is no enclosure")
    alpha, caps = data.feasible(answer["alpha"]), data.caps
    y, used = [e[0] for _, _, e in data.constraints], [i for i, a in zip(data.rows, alpha, strict=True) if a]
    [signed], below = whole([[each for each in data.coefficients(alpha)[0] if each]])
    kernel = _rbf(data, precision)
    sums = [Fraction(dot(signed, (kernel(i, j) for j in used)), below << precision) for i in data.rows]
    found = bounds(y, alpha, caps, sums, data.intercept, precision)
    ends = zip(table([answer["b_interval"]], 1, 2)[0], found.ends, strict=True)
    require(all(abs(stated - end) + found.reach <= radius for stated, end in ends), "b_interval is not enclosed")
    require(all(abs(number(answer["objective"]) - end) <= radius for end in found.objective), "the objective is off")

    named = [(i, name) for name in ("inside", "on_margin", "outside", "unresolved") for i in answer[name]]
    require(sorted(i for i, _ in named) == data.rows, "the row sets do not divide the rows between them")
    side, open_rows = dict(named), {}
    twins: dict[Any, list[Any]] = {}
    for i, a, cap, margin in zip(data.rows, alpha, caps, found.margins, strict=True):
        twins.setdefault((*data.X[i], data.y[i]), []).append((a / data.s[i], side[i]))
        if side[i] == "inside":
            require(margin + found.reach < 1 and a == cap, f"row {i} is not shown to be inside the margin")
        elif side[i] == "outside":
            require(margin - found.reach > 1 and a == 0, f"row {i} is not shown to be outside the margin")
        else:
            between = radius < a and (cap is None or a < cap - radius)
            require(between or side[i] == "unresolved", f"row {i} is not shown to be on the margin")
            open_rows[*data.X[i], data.y[i]] = i
    require(all(len(set(group)) == 1 for group in twins.values()), "twins are treated differently")
    # α differs from the optimum only on the open rows, and there by at most ‖w − w*‖/√(least eigenvalue).
    rows = list(open_rows.values())
    gram = [[kernel(i, j) for j in rows[: k + 1]] for k, i in enumerate(rows)]
    require(_exceeds(gram, (found.reach / radius) ** 2, precision), "α is not enclosed")


def _rbf(data: Data, precision: int) -> Callable[[int, int], int]:
    """2^precision · K(xᵢ, xⱼ), to within KERNEL_ERROR: `decimal` rounds each step correctly, with digits to spare."""
    context = decimal.Context(precision // 3 + 10, decimal.ROUND_HALF_EVEN, -999_999, 999_999, traps=[])
    rate, norms = data.gamma / data.below**2, [dot(x, x) for x in data.X]

    @lru_cache(maxsize=1 << 16)
    def at(squared: int) -> int:
        value = context.exp(context.divide(-rate.numerator * squared, rate.denominator))
        return int(context.multiply(value, 1 << precision))

    return lambda i, j: at(norms[i] + norms[j] - 2 * dot(data.X[i], data.X[j]))


def _exceeds(lower: list[list[int]], least: Fraction, precision: int) -> bool:
    """Whether an RBF Gram matrix, given by its lower triangle, has no eigenvalue below `least`.

    Cholesky's method in fixed point gives L Lᵀ within 2 units of each entry. Those and the kernel's own errors
    move an eigenvalue by at most their sum along a row, so that much more is taken from the diagonal.
    """
    shift = int(least * (1 << precision)) + 1 + (KERNEL_ERROR + 2) * len(lower)
    factor: list[list[int]] = []
    for entries in lower:
        row: list[int] = []
        for entry, earlier in zip(entries, factor, strict=False):
            row.append(((entry << precision) - dot(row, earlier)) // earlier[-1])
        if (pivot := ((entries[-1] - shift) << precision) - dot(row, row)) <= 0:
            return False
        factor.append([*row, isqrt(pivot)])
    return True
