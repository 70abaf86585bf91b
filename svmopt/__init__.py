"""Support vector machines and softmax regression, solved exactly and certified.

The public API is the names below and the modules `losses`, `plot` and `estimators`. The rest is internal.
"""

from svmopt.certificates.certificate import Certificate
from svmopt.errors import InputError, NoMinimizerError, NotCertifiedError, NotSeparableError, SVMOptError
from svmopt.exact.checker import check_proof
from svmopt.exact.loading import load_proof
from svmopt.exact.prove import prove
from svmopt.files.model import SavedModel
from svmopt.files.saving import load_model, save_model
from svmopt.formulations.formulate import formulate
from svmopt.kernels import RBF, Polynomial, Precomputed
from svmopt.problems import HardMarginSVM, LogisticRegression, MulticlassSVM, SoftMarginSVM, SoftmaxRegression
from svmopt.solutions.solution import Solution
from svmopt.solutions.svm import MulticlassSolution, SVMSolution
from svmopt.solvers.solve import solve
from svmopt.study.audit import audit
from svmopt.study.leave_one_out import leave_one_out
from svmopt.study.path import solve_path
from svmopt.study.roles import support_roles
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
    "SavedModel",
    "SoftMarginSVM",
    "SoftmaxRegression",
    "Solution",
    "audit",
    "check_proof",
    "formulate",
    "leave_one_out",
    "load_model",
    "load_proof",
    "prove",
    "save_model",
    "solve",
    "solve_path",
    "support_roles",
    "verify",
]
