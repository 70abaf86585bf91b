"""What exactly is the widest margin between two species of iris?"""

from pathlib import Path

import pandas as pd

import svmopt

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
two = iris[iris["species"] != "virginica"]
X, y = two.drop(columns="species"), two["species"]

problem = svmopt.HardMarginSVM(X, y)
solution = svmopt.solve(problem)
print("In floating point, w =", solution.w, "and b =", solution.b)
print(f"The margin is 2/|w| = {solution.margin_width:.6f} cm wide.")

# The measurements are decimals, so the optimum is a vector of fractions, and a computer can find those too.
proof = svmopt.prove(problem)
print("Exactly, w =", ", ".join(map(str, proof.w)), "and b =", proof.b)

# The other two species overlap. No hard margin exists, and the refusal carries the reason.
others = iris[iris["species"] != "setosa"]
try:
    svmopt.solve(svmopt.HardMarginSVM(others.drop(columns="species"), others["species"]))
except svmopt.NotSeparableError as refusal:
    print("This flower is both an average of versicolors and an average of virginicas:", refusal.point)
