"""Run each method, and judge what it returned before any finish."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmopt.arrays import Array
from svmopt.certificates.certificate import GAP_LIMIT
from svmopt.errors import InputError, NotCertifiedError
from svmopt.formulations.formulate import forms_of, formulate, svm_data
from svmopt.problems import SVM, HardMarginSVM, LikelihoodProblem, Problem
from svmopt.solutions.solution import Solution
from svmopt.solvers import conic
from svmopt.solvers.conic import RawAnswer
from svmopt.solvers.cvxpy_svm import raw_answers
from svmopt.solvers.likelihood import raw_answer
from svmopt.solvers.solve import solve
from svmopt.study.control import control_for
from svmopt.study.functions import Function, gram_of, spread
from svmopt.study.report import AGREES, DISAGREES, DOES_NOT_APPLY, INCONCLUSIVE, Run
from svmopt.study.yardstick import Yardstick

SAME_GAP = 2 * GAP_LIMIT  # two certified values, each within the certificate's limit
SAME_VALUE = 1e-6  # solvers are asked for 1e-8 or better, by their own scaled residuals
SAME_POINT = 1e-4  # the objective is flat at its optimum, so w and b have half of those digits
NO_EXCUSE = 10.0  # a miss by this many tolerances, on the control problem, is not a solver's inaccuracy
DESCENT_GAP = 1e-4  # subgradient descent gains digits slowly
CONTROL_DESCENT_GAP = 1e-3


def run_auto(optimum: Yardstick) -> Run:
    """The certified answer has no other to match. Its objective is worked out afresh and set against the dual bound."""
    solution = optimum.solution
    run = _finished(optimum, solution)
    error = abs(optimum.function.objective() - solution.certificate.dual_value) / optimum.objective_unit
    if error <= SAME_GAP + optimum.objective_rounding / optimum.objective_unit:
        return replace(run, objective_error=error, w_error=None, b_error=None)
    note = "its objective, worked out again from the losses, does not meet the dual bound"
    return replace(run, status=DISAGREES, note=note, objective_error=error, w_error=None, b_error=None)


def run_form(optimum: Yardstick, form: str, solver: str | None) -> Run:
    """A CVXPY form, under one scaling after another until an answer agrees or the form is shown to be wrong."""
    problem = optimum.problem
    if form not in forms_of(problem):
        return Run(form, DOES_NOT_APPLY)
    best, claims = Run(form, INCONCLUSIVE, "the solver returned no answer"), list[float]()
    try:
        answers = _answers(optimum, form, solver)
        raw = next(answers, None)
    except InputError as refusal:  # too large, or not a model that this solver takes
        return Run(form, DOES_NOT_APPLY, str(refusal))
    run = best if raw is None else _measured(optimum, form, raw)
    if run.status != AGREES and _fails_control(problem, form, solver):
        return replace(run, status=DISAGREES, note="it also misses the optimum of a small, well-scaled problem")
    resolution = NO_EXCUSE * (SAME_VALUE * optimum.objective_unit + optimum.model_rounding)
    while raw is not None and (run := _measured(optimum, form, raw)).status != AGREES:
        if raw.converged and abs(raw.objective - optimum.solution.objective) > resolution:
            if any(math.isclose(raw.objective, claim, rel_tol=SAME_VALUE / 100) for claim in claims):
                return replace(run, status=DISAGREES, note="the solver converged to this value in two different units")
            claims.append(raw.objective)
        best, raw = min(run, best, key=_miss), next(answers, None)
    return best if raw is None else run


def run_descent(optimum: Yardstick) -> Run:
    """Subgradient descent, against the dual bound: no point lies below it, and a converged one lies just above."""
    try:
        answer = solve(optimum.problem, "subgradient")
    except InputError as refusal:
        return Run("subgradient", DOES_NOT_APPLY, str(refusal))
    except NotCertifiedError as refusal:
        run = Run("subgradient", INCONCLUSIVE, f"not yet converged: {refusal}")
    else:
        run = _descended(optimum, answer)
    if run.status == INCONCLUSIVE and not _descends_on_control(optimum.problem):
        return replace(run, status=DISAGREES, note="it also misses the optimum of a small, well-scaled problem")
    return run


def _descended(optimum: Yardstick, answer: Solution) -> Run:
    value, unit = Function.of(answer).objective(), optimum.objective_unit
    gap = (answer.objective - optimum.solution.certificate.dual_value) / unit
    run = replace(_finished(optimum, answer), objective_error=abs(gap))
    rounding = SAME_GAP + (optimum.objective_rounding + Yardstick(answer).objective_rounding) / unit
    if gap < -rounding:
        return replace(run, status=DISAGREES, note="its objective is below the dual bound")
    if not math.isclose(answer.objective, value, rel_tol=SAME_VALUE, abs_tol=rounding * unit):
        return replace(run, status=DISAGREES, note=f"the objective at its own w and b is {value:.12g}")
    if gap <= DESCENT_GAP:
        return run
    return replace(run, status=INCONCLUSIVE, note=f"not yet converged: {gap:.1e} above the dual bound, relatively")


def _descends_on_control(problem: Problem) -> bool:
    control = control_for(problem)
    with suppress(NotCertifiedError):
        gap = Yardstick(solve(control)).objective_error(Function.of(solve(control, "subgradient")).objective())
        return gap <= CONTROL_DESCENT_GAP
    return False


def _fails_control(problem: Problem, form: str, solver: str | None) -> bool:
    control = Yardstick(solve(control_for(problem)))
    raw = next(_answers(control, form, solver), None)
    if raw is not None and _miss(_measured(control, form, raw)) <= NO_EXCUSE:
        return False
    if raw is not None and raw.converged:
        return True
    # Either the model has no optimum, or the solver is broken or cut short, which is no fault of the form's.
    exact_penalty = form == "hinge" and isinstance(problem, HardMarginSVM)
    model = formulate(control.problem, form, penalty=100.0 if exact_penalty else None)
    conic.run(model, solver)
    if model.problem.status == "optimal":
        return raw is None
    return str(model.problem.status).startswith(("unbounded", "infeasible"))


def _answers(optimum: Yardstick, form: str, solver: str | None) -> Iterator[RawAnswer]:
    """A solver is told nothing of the optimum, but for a hard margin's width, as its unit of length."""
    problem = optimum.problem
    if isinstance(problem, LikelihoodProblem):
        with suppress(NotCertifiedError):
            yield raw_answer(problem, form, solver)
    elif isinstance(problem, SVM):
        margin = 1 / math.sqrt(2 * optimum.solution.objective) if isinstance(problem, HardMarginSVM) else None
        yield from raw_answers(problem, form, solver, margin)


def _measured(optimum: Yardstick, form: str, raw: RawAnswer) -> Run:
    problem, rows = optimum.problem, optimum.problem.rows
    if gram_of(problem) and form != "dual":
        assert isinstance(problem, SVM)
        factor = svm_data(problem, form)
        distance = float(np.linalg.norm(raw.w - optimum.function.w[rows] @ factor))
        run = _compared(optimum, form, raw.objective, distance, factor @ raw.w + raw.offset, raw.offset)
    else:
        w = spread(problem, rows, raw.w * problem.signs[rows]) if gram_of(problem) else raw.w
        run = _of_function(optimum, form, raw.objective, Function(problem, w, raw.offset))
    if raw.dual is not None:
        run = replace(run, alpha=raw.dual, alpha_error=optimum.dual_error(raw.dual))
    if _miss(run) <= 1:
        return run
    note = "the solver met its own tolerances, but those are too loose for this problem's scale"
    return replace(
        run, status=INCONCLUSIVE, note=note if raw.converged else "the solver stopped short of its tolerances"
    )


def _finished(optimum: Yardstick, answer: Solution) -> Run:
    run = _of_function(optimum, answer.method, answer.objective, Function.of(answer))
    return replace(run, alpha=getattr(answer, "alpha", None))


def _of_function(optimum: Yardstick, method: str, objective: float, function: Function) -> Run:
    seen = optimum.least_norm(function)
    run = _compared(optimum, method, objective, seen.distance(optimum.function), seen.scores(), seen.b)
    return replace(run, w=None if gram_of(optimum.problem) else function.w, b=_plain(function.b))


def _compared(optimum: Yardstick, method: str, objective: float, distance: float, scores: Array, b: Array) -> Run:
    """b is compared at the mean of the data, since at a far origin it would only repeat the error in w."""
    change = (scores - optimum.scores).mean(axis=0) if optimum.problem.intercept == "free" else b - optimum.function.b
    errors = (
        optimum.objective_error(objective),
        distance / optimum.w_unit,
        optimum.b_distance(change) / optimum.score_unit,
    )
    return Run(method, AGREES, "", objective, *errors, b=_plain(b))


def _plain(b: Array) -> Array | float:
    return b if np.ndim(b) else float(b)


def _miss(run: Run) -> float:
    """The largest error, as a multiple of its tolerance."""
    if run.objective is None:
        return math.inf
    errors = np.array([each or 0.0 for each in (run.objective_error, run.w_error, run.b_error, run.alpha_error)])
    return float(np.nan_to_num(errors / [SAME_VALUE, SAME_POINT, SAME_POINT, SAME_VALUE], nan=np.inf).max())
