"""How do I add a constraint of my own? Take the CVXPY model, and extend it."""

from pathlib import Path

import cvxpy as cp
import pandas as pd

import svmopt

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
two = iris[iris["species"] != "setosa"]
X, y = two.drop(columns="species"), two["species"]
problem = svmopt.SoftMarginSVM(X, y, C=1.0)
plain = svmopt.solve(problem)

# Suppose that a larger measurement must never count against virginica, the later class.
model = svmopt.formulate(problem, "primal")
w = model.variables["w"]
never_against = w >= 0
constrained = cp.Problem(model.problem.objective, [*model.problem.constraints, never_against])

# Name the solver: CVXPY's default for this kind of problem often stops short on unscaled data.
constrained.solve(solver="CLARABEL")

# A constraint's multiplier is its price: how fast the objective would fall if it were eased.
table = pd.DataFrame({"plain w": plain.w, "constrained w": w.value, "price": never_against.dual_value}, index=X.columns)
print(table.round(4) + 0)
print(f"\nThe objective rises from {plain.objective:.4f} to {constrained.value:.4f}.")
print(f"CVXPY calls that {constrained.status}. The problem is now your own, so svmopt has not certified it.")
