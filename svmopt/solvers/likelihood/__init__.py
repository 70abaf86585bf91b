"""Softmax and logistic regression: Newton's method, from its own start or from CVXPY's answer."""

from contextlib import suppress

from svmopt import validation
from svmopt.arrays import Array
from svmopt.errors import InputError, NotCertifiedError
from svmopt.formulations.formulate import excess_size
from svmopt.problems import LikelihoodProblem
from svmopt.programs.likelihood.basis import MAX_UNKNOWNS, Basis, basis_of
from svmopt.programs.likelihood.objective import Likelihood
from svmopt.solutions.likelihood import LikelihoodSolution
from svmopt.solutions.solution import Solution
from svmopt.solvers.likelihood.models import raw_answer
from svmopt.solvers.likelihood.newton import newton

__all__ = ["raw_answer", "solve_likelihood"]


def solve_likelihood(
    problem: LikelihoodProblem, method: str = "auto", solver: str | None = None, warm_start: Solution | None = None
) -> LikelihoodSolution:
    """A certified solution, or NoMinimizerError, or NotCertifiedError. Only "auto" has a use for `warm_start`."""
    validation.choice("method", method, ("auto", "primal", "dual"))
    basis = basis_of(Likelihood.of(problem))
    if method != "auto":
        solution = _through_cvxpy(basis, method, solver)
    else:
        solution = newton(basis, _start(basis.program, warm_start), method)
        if not solution.certificate.certified and not excess_size(problem):
            with suppress(NotCertifiedError):
                second = _through_cvxpy(basis, "primal", solver)
                solution = min(solution, second, key=lambda each: (not each.certificate.certified, each.objective))
    if solution.certificate.certified:
        return solution
    too_large = f", with {basis.unknowns:,} unknowns, past the {MAX_UNKNOWNS:,} for which a Hessian is formed"
    raise NotCertifiedError(
        f"No answer to {problem!r} was certified{too_large if basis.unknowns > MAX_UNKNOWNS else ''}: "
        f"{'; '.join(solution.certificate.failures)}. Raise lam, or standardise the features. "
        "The best answer reached is this error's `best`.",
        solution,
    )


def _through_cvxpy(basis: Basis, form: str, solver: str | None) -> LikelihoodSolution:
    program = basis.program
    try:
        raw = raw_answer(program.problem, form, solver)
    except NotCertifiedError:
        if program.lam == 0:
            newton(basis, None, form)  # raises the better error, if the solver failed for want of a minimiser
        raise
    return newton(basis, program.write(raw.w, raw.offset), form)


def _start(program: Likelihood, solution: Solution | None) -> Array | None:
    """Another solution's function, about this problem's centre."""
    if solution is None:
        return None
    problem = program.problem
    shape = (problem.X.shape[1],) if problem.binary else (len(problem.classes), problem.X.shape[1])
    if solution.w.shape != shape:
        raise InputError(
            f"warm_start has a w of shape {solution.w.shape}, but {problem!r} needs {shape}. "
            "Pass a solution for the same columns and classes."
        )
    return program.write(solution.w, solution.decision_function(problem.centre[None])[0])
