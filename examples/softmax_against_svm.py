"""How does softmax differ from the multiclass SVM? The SVM can be content, and softmax never is."""

from pathlib import Path

import numpy as np
import pandas as pd

import svmopt
from svmopt import losses

# The true class is the first. Once it leads by the margin, the hinge loss asks for nothing more.
for scores in ([3.5, -2, 3], [10, -2, 3], [20, -2, 3]):
    hinge, cross_entropy = losses.multiclass_hinge(scores, 0), losses.cross_entropy(scores, 0)
    print(f"scores {scores!s:<13} hinge {hinge:<4g} cross-entropy {cross_entropy:.2g}")

iris = pd.read_csv(Path(__file__).parent / "data" / "iris.csv")
X, y = iris.drop(columns="species").to_numpy(), iris["species"].to_numpy()
svm = svmopt.solve(svmopt.MulticlassSVM(X, y, lam=0.01))
softmax = svmopt.solve(svmopt.SoftmaxRegression(X, y, lam=0.01))
print(f"\nThe two agree on {np.sum(svm.predict(X) == softmax.predict(X))} of {len(y)} flowers.")

# So only some rows shape the SVM, and every row shapes softmax. Keep just the SVM's support vectors, and refit.
# The loss is a mean over the rows, so lam must grow to keep the same balance with fewer of them.
kept = svm.support
moved = {}
for name, whole in (("SVM", svm), ("softmax", softmax)):
    part = svmopt.solve(whole.problem.replace(X=X[kept], y=y[kept], sample_weight=None, lam=0.01 * len(y) / len(kept)))
    moved[name] = np.linalg.norm(part.w - whole.w)
    print(f"On the {len(kept)} support vectors alone, the {name} weights move by {moved[name]:.2g}.")

# Setosa can be split from the rest, and softmax always gains by splitting it more surely.
try:
    svmopt.solve(svmopt.SoftmaxRegression(X, y, lam=0))
except svmopt.NoMinimizerError:
    print("Without a penalty, softmax has no minimiser on these flowers.")
