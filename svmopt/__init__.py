"""Support vector machines and softmax regression, solved exactly and certified.

The public API is the names below and the modules `losses`, `plot` and `estimators`. The rest is internal.
"""

from svmopt.certificates.certificate import Certificate
from svmopt.errors import InputError, NoMinimizerError, NotCertifiedError, NotSeparableError, SVMOptError
from svmopt.exact.prove import prove
from svmopt.formulations.formulate import formulate
from svmopt.kernels import RBF, Polynomial, Precomputed
from svmopt.problems import HardMarginSVM, LogisticRegression, MulticlassSVM, SoftMarginSVM, SoftmaxRegression
from svmopt.solutions.solution import Solution
from svmopt.solutions.svm import MulticlassSolution, SVMSolution
from svmopt.solvers.solve import solve
from svmopt.study.verify import verify

__all__ = [
    "RBF",
    "Certificate",
    "HardMarginSVM",
    "InputError",
    "LogisticRegression",
    "MulticlassSVM",
    "MulticlassSolution",
    "NoMinimizerError",
    "NotCertifiedError",
    "NotSeparableError",
    "Polynomial",
    "Precomputed",
    "SVMOptError",
    "SVMSolution",
    "SoftMarginSVM",
    "SoftmaxRegression",
    "Solution",
    "formulate",
    "prove",
    "solve",
    "verify",
]
