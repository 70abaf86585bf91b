"""Are the slack variables the hinge loss? At the optimum, yes, row by row."""

from pathlib import Path

import numpy as np
import pandas as pd

import svmopt
from svmopt import losses

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
two = iris[iris["species"] != "setosa"]
X, y = two.drop(columns="species").to_numpy(), np.where(two["species"] == "virginica", 1, -1)
problem = svmopt.SoftMarginSVM(X, y, C=1.0)

# In the slack form, xi is a variable, and is only told that xi >= 1 - margin and xi >= 0.
slack_form = svmopt.formulate(problem, "primal")
slack_form.problem.solve(solver="CLARABEL")
w, b, xi = (slack_form.variables[name].value for name in ("w", "b", "xi"))

# Slack costs C a unit, so the solver buys no more than it must: max(0, 1 - margin).
margins = y * (X @ w + b)
hinge = losses.hinge(margins)
table = pd.DataFrame({"margin": margins, "xi": xi, "hinge": hinge, "0-1 loss": losses.zero_one(margins)})
print(table.sort_values("margin").head(30).iloc[::3].round(5), "\n")
print(f"Over all {len(y)} rows, xi and the hinge loss differ by at most {np.abs(xi - hinge).max():.1e}.")

# So the constraints can go, and the hinge loss can stand in the objective.
hinge_form = svmopt.formulate(problem, "hinge")
hinge_form.problem.solve(solver="CLARABEL")
print(
    f"The slack form's optimum is {slack_form.problem.value:.6f}; the hinge form's is {hinge_form.problem.value:.6f}."
)
print(f"The total hinge loss, {hinge.sum():.2f}, bounds the training errors, {table['0-1 loss'].sum():.0f}.")
