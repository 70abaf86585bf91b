"""Recheck a proof saved by svmopt:  python checker.py proof.json

This file needs only the standard library, and can be copied out and run alone. It solves nothing: it evaluates
what the proof states, in exact arithmetic. A number is text, "p" or "p/q", in decimal or (with 0x) hexadecimal.
"""

import decimal
import json
import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from math import isqrt, lcm
from operator import mul
from typing import Any, NamedTuple

FORMAT, VERSION = "svmopt proof", 1
MAX_DEGREE, MAX_PRECISION = 1_000, 1 << 14  # beyond any that svmopt writes; they keep a damaged file from hanging
KERNEL_ERROR = 2  # a value of the RBF kernel is within this many units of 2^−precision


def check_proof(document: Any) -> None:
    """Raise ValueError unless every claim of a proof holds. `document` is the parsed JSON."""
    try:
        require(document["format"] == FORMAT, "it is not an svmopt proof")
        require(document["version"] == VERSION, f"its version is not {VERSION}; a later svmopt may read it")
        check = {"optimum": _optimum, "not separable": _not_separable, "enclosure": _enclosure}[document["claim"]]
        check(Data(document["problem"]), document["answer"])
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"it is malformed ({error!r})") from error


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def number(text: str) -> Fraction:
    return Fraction(*(int(part, 0) for part in text.split("/")))


def table(rows: Any, height: int, width: int) -> list[list[Fraction]]:
    require(len(rows) == height and all(type(row) is list and len(row) == width for row in rows), "a shape is wrong")
    parsed = {text: number(text) for text in {text for row in rows for text in row}}
    return [[parsed[text] for text in row] for row in rows]


def whole(rows: list[list[Fraction]]) -> tuple[list[list[int]], int]:
    """Integers over one denominator, whose sums need no reducing."""
    below = lcm(*{each.denominator for row in rows for each in row})
    return [[each.numerator * (below // each.denominator) for each in row] for row in rows], below


def dot(left: Iterable[Any], right: Iterable[Any]) -> Any:
    return sum(map(mul, left, right))


class Data:
    """The problem: minimise ½‖w‖² + Σ cap · max(0, target − margin), with no cap for a hard margin.

    Each constraint is a row i of positive weight and a vector e, and its margin is e·f(xᵢ). With two classes f is
    one score and e is ±1. Otherwise f has a score for each class, and e is +1 at the row's own and −1 at a rival.
    """

    def __init__(self, problem: Any) -> None:
        self.model, self.intercept, self.kernel = problem["model"], problem["intercept"], problem["kernel"]
        self.y, self.n, self.d, K = problem["y"], len(problem["y"]), len(problem["X"][0]), len(problem["classes"])
        self.X, self.below = whole(table(problem["X"], self.n, self.d))
        self.s = table([problem["sample_weight"]], 1, self.n)[0]
        self.rows = [i for i in range(self.n) if self.s[i]]
        require(self.intercept in ("free", "penalized", "none") and min(self.s) >= 0, "a setting is out of range")
        require(K >= 2 and {self.y[i] for i in self.rows} == set(range(K)), "the labels do not match the classes")
        self.binary, self.target, self.scale = self.model != "multiclass", Fraction(1), Fraction(1)
        self.C = number(problem["C"]) if self.model == "soft" else None
        if self.binary:
            require(self.model in ("hard", "soft") and K == 2 and (self.C or 0) >= 0, "a setting is out of range")
            self.constraints = [(i, 0, [2 * self.y[i] - 1]) for i in self.rows]
        else:
            self.target, self.scale = number(problem["delta"]), 2 * number(problem["lam"])
            require(self.target > 0 and self.scale > 0 and self.kernel is None, "a setting is out of range")
            self.C = 1 / (self.scale * sum(self.s))
            pairs = ((i, j) for i in self.rows for j in range(K) if j != self.y[i])
            self.constraints = [(i, j, [(c == self.y[i]) - (c == j) for c in range(K)]) for i, j in pairs]
        self.scores = 1 if self.binary else K
        self.name = "linear" if self.kernel is None else self.kernel["name"]
        require(self.kernel is None or self.name in ("polynomial", "rbf", "precomputed"), "the kernel is unknown")
        self.gamma = number(self.kernel["gamma"]) if self.name in ("polynomial", "rbf") else Fraction(1)
        self.coef0 = number(self.kernel["coef0"]) if self.name == "polynomial" else Fraction(0)
        self.degree = self.kernel["degree"] if self.name == "polynomial" else 1
        require(self.gamma > 0 and type(self.degree) is int and 0 < self.degree <= MAX_DEGREE, "the kernel is invalid")

    def by_score(self, values: Any, width: int) -> list[list[Fraction]]:
        return table([values] if self.binary else values, self.scores, width)

    def intercepts(self, values: Any) -> list[Fraction]:
        b = table([[values] if self.binary else values], 1, self.scores)[0]
        require(self.intercept != "none" or not any(b), "there is an intercept where none is allowed")
        return b

    def by_constraint(self, values: Any) -> list[Fraction]:
        full = table([[each] for each in values] if self.binary else values, self.n, self.scores)
        found = [full[i][j] for i, j, _ in self.constraints]
        require(sum(map(bool, found)) == sum(bool(x) for row in full for x in row), "a multiplier has no constraint")
        return found

    def coefficients(self, alpha: list[Fraction]) -> list[list[Fraction]]:
        """For each score, the coefficient of each row in Σ α e φ(x)."""
        result = [[Fraction(0)] * self.n for _ in range(self.scores)]
        for a, (i, _, e) in zip(alpha, self.constraints, strict=True):
            for c in (c for c in range(self.scores) if a and e[c]):
                result[c][i] += a * e[c]
        return result

    def combination(self, coefficients: list[list[Fraction]]) -> list[list[Fraction]]:
        """Σ coefficientᵢ xᵢ."""
        rows, below = whole(coefficients)
        return [[Fraction(dot(row, x), below * self.below) for x in zip(*self.X, strict=True)] for row in rows]

    def gram(self, columns: list[int]) -> tuple[list[list[int]], int]:
        """Some columns of a rational kernel. For RBF it gives [x = z], which has the same null space."""
        if self.name != "polynomial":
            X, given = self.X, self.name == "precomputed"
            return [[x[j] if given else int(x == X[j]) for j in columns] for x in X], self.below if given else 1
        [[slope, constant]], below = whole([[self.gamma / self.below**2, self.coef0]])
        values = [[(slope * dot(x, self.X[j]) + constant) ** self.degree for j in columns] for x in self.X]
        return values, below**self.degree

    def margins(self, w: list[list[Fraction]], b: list[Fraction]) -> list[Fraction]:
        """For a kernel, w holds the coefficient of each row."""
        (*weights, offsets), below = whole([*w, b])
        rows, unit = self.X, self.below
        if self.kernel is not None:
            used = [j for j in range(self.n) if weights[0][j]]
            (rows, unit), weights = self.gram(used), [[weights[0][j] for j in used]]
        f = [[dot(row, x) + offset * unit for row, offset in zip(weights, offsets, strict=True)] for x in rows]
        return [Fraction(dot(e, f[i]), below * unit) for i, _, e in self.constraints]

    def feasible(self, values: Any) -> tuple[list[Fraction], list[Any]]:
        """α, checked against the constraints of the dual, and its caps."""
        alpha = self.by_constraint(values)
        caps = [None if self.C is None else self.C * self.s[i] for i, _, _ in self.constraints]
        require(all(a == _clip(a, cap) for a, cap in zip(alpha, caps, strict=True)), "α is not between 0 and C·s")
        require(self.intercept != "free" or not any(map(sum, self.coefficients(alpha))), "Σ αy is not 0")
        return alpha, caps


def _optimum(data: Data, answer: Any) -> None:
    """Feasible primal and dual points of equal value are both optimal."""
    alpha, caps = data.feasible(answer["alpha"])
    coefficients, b = data.coefficients(alpha), data.intercepts(answer["b"])
    w = coefficients if data.kernel else data.combination(coefficients)
    require(answer["w"] is None if data.kernel else w == data.by_score(answer["w"], data.d), "w is not Σ αyx")
    require(data.intercept != "penalized" or b == list(map(sum, coefficients)), "the penalised b is not Σ αy")
    require(data.name != "rbf" or data.C == 0, "an RBF optimum is not rational")
    if data.name == "precomputed" or data.coef0 < 0:
        gram = data.gram(data.rows)[0]
        require(_is_semidefinite([gram[i] for i in data.rows]), "the kernel is not semidefinite")

    margins = data.margins(w, b)
    short = [data.target - margin for margin in margins]
    require(data.C is not None or max(short) <= 0, "a row is inside the hard margin")
    norm = dot(alpha, margins)  # ‖w‖², with b² if that is penalised: since w = Σ αyx, and Σ αy is 0 or b
    primal = norm / 2 + sum(cap * gap for cap, gap in zip(caps, short, strict=True) if gap > 0)
    require(primal == data.target * sum(alpha) - norm / 2, "the primal and dual values differ")
    require(data.scale * primal == number(answer["objective"]), "the objective is not the stated one")
    lines = list(zip(data.constraints, alpha, caps, short, strict=True))
    require(answer["support"] == sorted({i for (i, _, _), a, _, _ in lines if a}), "the support is not as stated")

    # α is the least if, on the margin, it is the clipped margin of some other function: these are its KKT conditions.
    tie_w = data.by_score(answer["tie_w"], data.n if data.kernel else data.d)
    require(data.name != "rbf" or not any(tie_w[0]), "an RBF optimum is not rational")
    pulls = zip(lines, data.margins(tie_w, data.intercepts(answer["tie_b"])), strict=True)
    least = all(gap or a == _clip(data.s[i] * pull, cap) for ((i, _, _), a, cap, gap), pull in pulls)
    require(least, "α is not shown to be the optimum of least Σ α²/s")
    (_binary_claims if data.binary else _least_intercepts)(data, answer, lines, b)


def _binary_claims(data: Data, answer: Any, lines: list[Any], b: list[Fraction]) -> None:
    for name, sign in (("inside", 1), ("on_margin", 0), ("outside", -1)):
        rows = [i for (i, _, _), _, _, gap in lines if (gap > 0) - (gap < 0) == sign]
        require(answer[name] == rows, f"the rows {name} are not as stated")
    if data.intercept == "free" and data.C == 0:
        require(answer["b_interval"] == [None, None] and b == [0], "with C = 0 every b is optimal, and b is 0")
        return
    ends = (b[0], b[0])
    if data.intercept == "free":
        ends = best_intercepts([(b[0] + e[0] * gap, e[0], cap) for (_, _, e), _, cap, gap in lines])
    require(tuple(table([answer["b_interval"]], 1, 2)[0]) == ends, "b_interval is not the set of optimal b")
    require(2 * b[0] == sum(ends), "b is not the midpoint of b_interval")


def _least_intercepts(data: Data, answer: Any, lines: list[Any], b: list[Fraction]) -> None:
    """b is the least if it is a combination of the constraints that stop it, each pushing the way that it can."""
    weights = data.by_constraint(answer["b_weights"])
    pushes = zip(weights, lines, strict=True)
    allowed = all(not u or (gap == 0 and (a < cap if u > 0 else a > 0)) for u, (_, a, cap, gap) in pushes)
    combined = list(map(sum, data.coefficients(weights)))
    require(allowed and (b == combined if data.intercept == "free" else not any(weights)), "b is not the least")


def best_intercepts(kinks: list[tuple[Fraction, int, Any]]) -> tuple[Fraction, Fraction]:
    """The ends of the set of best b, from each row's (b that puts it on the margin, y, cap).

    The loss's slope starts at minus the later class's caps and gains a cap at each kink, so the ends are weighted
    quantiles, and move no further than the kinks do. An optimal hard margin has one b, at the later class's last kink.
    """
    if kinks[0][2] is None:
        return (max(kink for kink, y, _ in kinks if y > 0),) * 2
    [places], below = whole([[kink for kink, _, _ in kinks]])
    slope, ends = -sum(cap for _, y, cap in kinks if y > 0), []
    for place, (_, _, cap) in sorted(zip(places, kinks, strict=True), key=lambda pair: pair[0]):
        ends += [place] if slope <= 0 <= slope + cap else []
        slope += cap
    return Fraction(ends[0], below), Fraction(ends[-1], below)


def _not_separable(data: Data, answer: Any) -> None:
    """If Σ u y φ(x) = 0 and Σ u y = 0, the margins of any function average to 0, so they are not all at least 1."""
    weights = data.by_constraint(answer["weights"])
    [signed], origin = data.coefficients(weights), data.intercept == "none"
    require(data.model == "hard" and min(weights) >= 0, "the margin is not hard, or a weight is negative")
    require(sum(weights) == 1 if origin else (sum(weights), sum(signed)) == (2, 0), "the weights do not sum to 1")
    image = data.margins([signed], [Fraction(0)]) if data.kernel else data.combination([signed])[0]
    require(not any(image) and (data.name != "precomputed" or _is_symmetric(data.X)), "Σ uyx is not 0")
    require(answer["rows"] == [i for i in range(data.n) if signed[i]], "the rows are not as stated")
    point = None if data.kernel or origin else data.combination([[max(u, Fraction(0)) for u in signed]])
    require(point == (answer["point"] and table([answer["point"]], 1, data.d)), "the point is not in both hulls")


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


def _enclosure(data: Data, answer: Any) -> None:
    """The RBF optimum is within `radius` of the stated α, b_interval and objective, and has the stated split."""
    radius, precision = number(answer["radius"]), answer["precision"]
    require(data.name == "rbf" and data.C != 0 and radius > 0 and 0 < precision <= MAX_PRECISION, "it is no enclosure")
    alpha, caps = data.feasible(answer["alpha"])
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


def _is_symmetric(M: list[list[int]]) -> bool:
    return [list(column) for column in zip(*M, strict=True)] == M


def _is_semidefinite(M: list[list[int]]) -> bool:
    """By fraction-free elimination: no pivot may be negative, and a pivot of 0 needs a row of zeros."""
    previous, symmetric = 1, _is_symmetric(M)
    while M:
        (pivot, *top), *rest = M
        if pivot < 0 or (pivot == 0 and any(top)):
            return False
        step = pivot or previous
        M = [[(step * x - row[0] * t) // previous for x, t in zip(row[1:], top, strict=True)] for row in rest]
        previous = step
    return symmetric


def _clip(value: Fraction, cap: Fraction | None) -> Fraction:
    return max(Fraction(0), value if cap is None else min(value, cap))


if __name__ == "__main__":
    try:
        with open(sys.argv[1], encoding="utf-8") as file:
            check_proof(json.load(file))
    except (IndexError, OSError) as error:
        sys.exit(f"Give the path of a saved proof ({error}).")
    except ValueError as error:
        sys.exit(f"The proof is rejected: {error}.")
    print("The proof holds.")
