"""Is softmax with two classes just logistic regression? Yes, at half the penalty."""

from pathlib import Path

import numpy as np
import pandas as pd

import svmopt
from svmopt import losses

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
two = iris[iris["species"] != "setosa"]
X, y = two.drop(columns="species").to_numpy(), two["species"].to_numpy()

# Only the difference of the two scores matters, so the penalty shares it out evenly: W0 = -w/2 and W1 = w/2.
# Then lam (|W0|^2 + |W1|^2) is (lam / 2) |w|^2.
lam = 0.1
softmax = svmopt.solve(svmopt.SoftmaxRegression(X, y, lam=lam))
logistic = svmopt.solve(svmopt.LogisticRegression(X, y, lam=lam / 2))

print("softmax's W0:     ", softmax.w[0])
print("softmax's W1:     ", softmax.w[1])
print("softmax's W1 - W0:", softmax.w[1] - softmax.w[0])
print("logistic's w:     ", logistic.w)
print(f"The objectives are {softmax.objective:.12f} and {logistic.objective:.12f}.")

# The sigmoid is the softmax of the two scores 0 and f.
by_softmax = losses.softmax(softmax.decision_function(X))[:, 1]
by_sigmoid = losses.sigmoid(logistic.decision_function(X))
print(f"The probabilities of virginica differ by at most {np.abs(by_softmax - by_sigmoid).max():.0e}.")
