"""Pick the CVXPY model for a problem and a form."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from svmopt import validation
from svmopt.arrays import Matrix
from svmopt.errors import InputError
from svmopt.kernels import Gram
from svmopt.problems import SVM, BinarySVM, HardMarginSVM, LikelihoodProblem, MulticlassSVM, Problem, require_problem
from svmopt.programs.rows import factor

if TYPE_CHECKING:
    from svmopt.formulations.formulation import Formulation

MAX_ORDER = 2_000  # of the dense block that an interior-point solver factors at every step
MAX_ENTRIES = 5_000_000  # CVXPY and the solver take about 200 bytes for each


def formulate(problem: Problem, form: str = "primal", *, penalty: float | None = None) -> "Formulation":
    """The problem as a CVXPY model, in the user's own units, on the rows of positive weight.

    `form` is "primal", "hinge", "dual" or "geometric". The hinge form of a hard margin is a soft margin whose C
    is `penalty`, which must be given; any value from the largest α/s upward leaves no slack.
    With a kernel, the forms other than the dual are written on a factor of the Gram matrix.
    """
    validation.choice("form", form, forms_of(problem))
    require_small(problem)
    if penalty is not None and not (isinstance(problem, HardMarginSVM) and form == "hinge"):
        raise InputError(f"penalty is {penalty!r}, but only the hinge form of a hard margin takes one. Leave it out.")
    if isinstance(problem, LikelihoodProblem):
        from svmopt.formulations.likelihood import formulate_likelihood

        return formulate_likelihood(problem, form)
    assert isinstance(problem, SVM)
    C = problem.C if penalty is None else validation.number("penalty", penalty, positive=True)
    if form == "hinge" and math.isinf(C):
        raise InputError(
            "The hinge form of a hard margin is a soft margin with a large enough C, and none was given. "
            "Pass penalty=C, at least the largest α/s; solve(problem, method='hinge') finds one itself."
        )
    return formulate_svm(problem, form, svm_data(problem, form), C, problem.intercept)


def forms_of(problem: Problem) -> tuple[str, ...]:
    """The CVXPY forms that a problem has."""
    require_problem(problem)
    if isinstance(problem, LikelihoodProblem):
        return ("primal", "dual")
    return (
        ("primal", "hinge", "dual", "geometric") if isinstance(problem, HardMarginSVM) else ("primal", "hinge", "dual")
    )


def require_small(problem: Problem) -> None:
    """Refuse a problem that is too large for CVXPY, before any memory is taken."""
    if excess := excess_size(problem):
        raise InputError(f'The CVXPY model would have {excess}. Use method="auto".')


def excess_size(problem: Problem) -> str | None:
    """The limit on CVXPY models that a problem breaks, in words."""
    n, X = len(problem.rows), problem.X
    copies = 1 if problem.binary else len(problem.classes)
    if getattr(problem, "kernel", None) is not None:
        sizes = [(n, MAX_ORDER, "rows with a kernel")]
    else:
        entries = (X.nnz if sparse.issparse(X) else X.size) + sum(X.shape)
        sizes = [
            ((2 * copies - 1) * entries, MAX_ENTRIES, "entries"),
            (copies * min(n, X.shape[1]), MAX_ORDER, "rows and at least as many weights"),
        ]
    return next((f"{size:,} {unit}, past the limit of {limit:,}" for size, limit, unit in sizes if size > limit), None)


def svm_data(problem: SVM, form: str) -> Matrix:
    """What a form is written on: the features, or for a kernel the Gram matrix or its factor."""
    if not isinstance(problem, BinarySVM) or problem.kernel is None:
        return problem.X[problem.rows]
    K = Gram(problem.kernel, problem.X, problem.X).matrix(problem.rows, problem.rows)
    return (K + K.T) / 2 if form == "dual" else factor(K)


def formulate_svm(problem: SVM, form: str, data: Matrix, C: float, intercept: str) -> "Formulation":
    """One form of an SVM. The data, C and intercept are passed apart, so that a solver can change their units."""
    from svmopt.formulations import binary, multiclass

    s = problem.sample_weight[problem.rows]
    if isinstance(problem, MulticlassSVM):
        Y = np.eye(len(problem.classes))[problem.codes[problem.rows]]
        write = {"primal": multiclass.slack_form, "hinge": multiclass.hinge_form, "dual": multiclass.dual}[form]
        return write(data, Y, problem.lam * (problem.C / C), problem.delta, s / s.sum(), intercept)
    y = problem.signs[problem.rows]
    if form == "geometric":
        return binary.geometric_margin(data, y, intercept)
    if form == "primal" and math.isinf(C):
        return binary.hard_margin(data, y, intercept)
    dual = binary.dual if problem.kernel is None else binary.kernel_dual
    return {"primal": binary.slack_form, "hinge": binary.hinge_form, "dual": dual}[form](data, y, C, s, intercept)
