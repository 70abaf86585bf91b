"""Do the primal and the dual give the same answer? Solve each apart, with CVXPY, and compare."""

from pathlib import Path

import numpy as np
import pandas as pd

import svmopt

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
two = iris[iris["species"] != "setosa"]
X, y = two.drop(columns="species").to_numpy(), np.where(two["species"] == "virginica", 1, -1)
problem = svmopt.SoftMarginSVM(X, y, C=1.0)

primal, dual = svmopt.formulate(problem, "primal"), svmopt.formulate(problem, "dual")
print(f"The primal's minimum: {primal.problem.solve(solver='CLARABEL'):.6f}")
print(f"The dual's maximum:   {dual.problem.solve(solver='CLARABEL'):.6f}")

# Each holds the other's answer. The dual's variables give w, and one of its multipliers is b.
alpha = dual.variables["alpha"].value
w_from_dual, b_from_dual = (alpha * y) @ X, dual.constraints["balance"].dual_value
print("w, from the primal:", primal.variables["w"].value.round(4))
print("sum of alpha y x:  ", w_from_dual.round(4))
print(f"b is {primal.variables['b'].value:.4f}, and the multiplier of sum(alpha y) = 0 is {b_from_dual:.4f}.")

# The primal's multipliers are alpha.
multipliers = primal.constraints["margin"].dual_value
print(f"The multipliers of the margin constraints differ from alpha by {np.abs(multipliers - alpha).max():.0e}.")

# A general solver stops near the optimum. solve finishes the job, and a gap of nothing is its evidence.
certificate = svmopt.solve(problem).certificate
print(f"Certified: primal {certificate.primal_value:.12f}, dual {certificate.dual_value:.12f}.")
