"""What does C do? It is the price of slack: raise it, and the margin narrows until no row is inside."""

from pathlib import Path

import pandas as pd

import svmopt

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
two = iris[iris["species"] != "virginica"]
X, y = two.drop(columns="species"), two["species"]

# One path holds the optimum for every C. Rows change sides only at its breakpoints.
path = svmopt.solve_path(svmopt.SoftMarginSVM(X, y), C_max=100)
print(f"The path has {len(path.breakpoints)} breakpoints.\n")

solutions = [path.at(C) for C in (0, 0.001, 0.01, 0.1, 1, 100)]
print(f"{'C':>6} {'margin width':>13} {'total slack':>12} {'support vectors':>16}")
for each in solutions:
    print(f"{each.problem.C:>6g} {each.margin_width:>13.4f} {each.slack.sum():>12.4f} {len(each.support):>16}")

# C only caps alpha. Once it passes the hard margin's largest alpha, it no longer binds.
hard = svmopt.solve(svmopt.HardMarginSVM(X, y))
print(f"\nFrom C = {path.hard_margin_C:.6f} upward the answer is the hard margin, of width {hard.margin_width:.4f}.")
print(f"The hard margin's largest alpha is {hard.alpha.max():.6f}.")
