"""How near does scikit-learn's SVC come to the optimum? Audit its answer against the certified one."""

from pathlib import Path

import pandas as pd
from sklearn.svm import SVC

import svmopt

cancer = pd.read_csv(Path(__file__).parent / "data" / "breast_cancer.csv")
X, y = cancer.drop(columns="diagnosis"), cancer["diagnosis"]
X = (X - X.mean()) / X.std()
problem = svmopt.SoftMarginSVM(X, y, C=10)

# SVC stops once the optimality conditions hold to within tol, which is 0.001 unless you say otherwise.
usual = svmopt.audit(problem, estimator=SVC(kernel="linear", C=10).fit(X, y))
print(usual)

# A smaller tol helps, up to a point: SVC keeps its kernel values in single precision.
strict = svmopt.audit(problem, estimator=SVC(kernel="linear", C=10, tol=1e-9).fit(X, y))
print(strict)
