"""What a formulation hands out, and the one piece that they all share."""

from dataclasses import dataclass

import cvxpy as cp


@dataclass(frozen=True, eq=False)
class Formulation:
    """A CVXPY problem, with its variables and constraints by name.

    To add a constraint, solve `cp.Problem(model.problem.objective, [*model.problem.constraints, yours])`.
    """

    problem: cp.Problem
    variables: dict[str, cp.Variable]
    constraints: dict[str, cp.Constraint]


def formulation(objective: cp.Minimize | cp.Maximize, **constraints: cp.Constraint | None) -> Formulation:
    """Gather an objective and its named constraints. A constraint of None does not apply."""
    named = {name: constraint for name, constraint in constraints.items() if constraint is not None}
    problem = cp.Problem(objective, list(named.values()))
    return Formulation(problem, {variable.name(): variable for variable in problem.variables()}, named)


def intercept_and_penalty(
    w: cp.Variable, intercept: str, shape: tuple[int, ...] = ()
) -> tuple[cp.Expression, cp.Expression]:
    """The intercept b, and ‖w‖², which includes b² if the intercept is penalised."""
    b = cp.Constant(0.0) if intercept == "none" else cp.Variable(shape, name="b")
    return b, cp.sum_squares(w) + (cp.sum_squares(b) if intercept == "penalized" else 0)
