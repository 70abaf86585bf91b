"""Read a fitted estimator as an answer to a problem. Importing this module loads scikit-learn."""

import math
from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_class_weight

from svmopt.arrays import Array, dense
from svmopt.errors import InputError
from svmopt.kernels import RBF, Polynomial, Precomputed
from svmopt.problems import SVM, BinarySVM, LikelihoodProblem, MulticlassSVM, Problem
from svmopt.study.answers import Answer, answer_of
from svmopt.study.functions import spread

SAME_SETTING = 1e-9  # a C or a gamma that was worked out another way differs by rounding


def read_estimator(problem: Problem, estimator: Any) -> Answer:
    """Refuse an estimator that cannot be an answer to the problem. One that only solves another gets caveats."""
    _check_fit(problem, estimator)
    kernel, own_kernel = _kernel(estimator), getattr(problem, "kernel", None)
    if not _same_kernel(kernel, own_kernel):
        raise InputError(
            f"estimator's kernel is {kernel or 'linear'}, but the problem's is {own_kernel or 'linear'}. Give both "
            "the same kernel, with gamma as a number."
        )
    caveats = list(_differences(problem, estimator))
    alpha = None
    if hasattr(estimator, "dual_coef_") and len(problem.classes) > 2:
        raise InputError(
            f"estimator is an SVC on {len(problem.classes)} classes, which solves a problem for each pair and has no "
            "score for each class. Fit two classes at a time, and audit each against its SoftMarginSVM."
        )
    if hasattr(estimator, "dual_coef_") and isinstance(problem, BinarySVM):
        alpha = _multipliers(problem, estimator)
        if alpha is None and kernel is not None:
            raise InputError(
                "estimator's support vectors are not the problem's rows, but a kernel's answer is a weight on each of "
                "those. Fit it on the same X, y and sample_weight, in the same order."
            )
        if alpha is None:
            caveats.append("it was fitted on other rows, labels or row order, so only its w and b are audited")
    w, b = None if kernel else dense(estimator.coef_), np.atleast_1d(estimator.intercept_)
    if w is not None:
        b = np.broadcast_to(b, len(w))
        if len(w) == 1 and not problem.binary:  # one score for two classes, split as the penalty would have it
            w, b = np.vstack([-w, w]) / 2, np.append(-b, b) / 2
    return answer_of(problem, w, b, alpha, tuple(caveats))


def _check_fit(problem: Problem, estimator: Any) -> None:
    known = isinstance(estimator, SVC | LinearSVC | SGDClassifier | LogisticRegression) or _is_ours(estimator)
    if not known or isinstance(estimator, LogisticRegressionCV):
        raise InputError(
            f"estimator is a {type(estimator).__name__}, but it must be scikit-learn's SVC, LinearSVC, SGDClassifier "
            "or LogisticRegression, or one of svmopt.estimators. Pass a pipeline's last step, or the model's w= and b=."
        )
    if not hasattr(estimator, "classes_") or not hasattr(estimator, "intercept_"):
        raise InputError(f"estimator is {estimator!r}, which is not fitted. Call its fit first.")
    if (classes := estimator.classes_.tolist()) != problem.classes.tolist():
        raise InputError(
            f"estimator's classes are {classes}, but the problem's are {problem.classes.tolist()}. Use the same y."
        )
    # An SVC with a kernel function does not record its width.
    width = getattr(estimator, "n_features_in_", None) or estimator.shape_fit_[1]
    if width != problem.X.shape[1]:
        raise InputError(
            f"estimator has {width} columns, but the problem has {problem.X.shape[1]}. Fit it on the same X."
        )
    names = tuple(getattr(estimator, "feature_names_in_", ()))
    if names and problem.feature_names and names != problem.feature_names:
        raise InputError(
            f"estimator's columns are {names}, but the problem's are {problem.feature_names}. Use the same."
        )


def _is_ours(estimator: Any) -> bool:
    """By name, since `estimators` lies above this layer."""
    return any(each.__module__.startswith("svmopt.estimators.") for each in type(estimator).__mro__)


def _kernel(estimator: Any) -> Any:
    if hasattr(estimator, "solutions_"):
        return next(iter(estimator.solutions_.values())).problem.kernel
    kernel = getattr(estimator, "kernel", "linear")
    if kernel == "rbf":
        return RBF(float(estimator._gamma))  # only this holds the value that "scale" or "auto" came to
    if kernel == "poly":
        return Polynomial(estimator.degree, float(estimator._gamma), estimator.coef0)
    return None if kernel == "linear" else Precomputed() if kernel == "precomputed" else kernel


def _same_kernel(one: Any, other: Any) -> bool:
    if isinstance(one, RBF | Polynomial) and type(one) is type(other):
        return all(math.isclose(a, b, rel_tol=SAME_SETTING) for a, b in zip(astuple(one), astuple(other), strict=True))
    return bool(one == other)


def _multipliers(problem: BinarySVM, estimator: Any) -> Array | None:
    """α on the problem's rows, or None if the support vectors are not among them.

    scikit-learn's `support_` counts only the rows of positive weight. Ours counts them all.
    """
    coefficients, vectors = dense(estimator.dual_coef_).ravel(), dense(estimator.support_vectors_)
    numberings = [problem.rows, np.arange(len(problem.y))]
    for numbering in reversed(numberings) if _is_ours(estimator) else numberings:
        if estimator.support_.max(initial=0) < len(numbering):
            rows = numbering[estimator.support_]
            alpha = coefficients * problem.signs[rows]
            if (alpha >= 0).all() and (not vectors.size or np.array_equal(dense(problem.X[rows]), vectors)):
                return spread(problem, rows, alpha)
    return None


def _differences(problem: Problem, estimator: Any) -> Iterator[str]:
    """Each setting that makes the estimator's problem another one."""
    loss, own_loss = _loss(estimator), "log_loss" if isinstance(problem, LikelihoodProblem) else "hinge"
    if loss != own_loss:
        yield f"it minimises the {loss.replace('_', ' ')}, not the {own_loss.replace('_', ' ')}"
    if len(problem.classes) > 2 and isinstance(estimator, LinearSVC | SGDClassifier) and "crammer" not in loss:
        yield "it fits each class against the rest, not all classes at once"
    if (delta := getattr(estimator, "delta", 1.0)) != (own := getattr(problem, "delta", 1.0)) and loss == own_loss:
        yield f"its margin delta is {float(delta):g}, not {own:g}"

    penalty = getattr(estimator, "penalty", "l2")
    if penalty == "deprecated":
        penalty = "elasticnet" if estimator.l1_ratio else "l2"
    if penalty not in ("l2", None):
        yield "its penalty has an L1 term"
    total = float(problem.sample_weight.sum())
    if penalty is None or isinstance(estimator, SGDClassifier):
        C = math.inf if penalty is None or not estimator.alpha else 1 / (estimator.alpha * len(problem.y))
    else:
        C = _as_C(estimator.lam, total, len(problem.classes) == 2) if hasattr(estimator, "lam") else estimator.C
    if isinstance(problem, MulticlassSVM | LikelihoodProblem):
        own_C = _as_C(problem.lam, total, len(problem.classes) == 2 and not problem.binary)
    else:
        assert isinstance(problem, SVM)
        own_C = problem.C
    if not math.isclose(C, own_C, rel_tol=SAME_SETTING):
        yield f"its penalty amounts to C = {float(C):.10g}, and the problem's to C = {own_C:.10g}"

    liblinear = isinstance(estimator, LinearSVC) or getattr(estimator, "solver", None) == "liblinear"
    intercept = getattr(estimator, "intercept", "penalized" if liblinear else "free")
    intercept = intercept if getattr(estimator, "fit_intercept", True) else "none"
    if intercept != problem.intercept:
        yield f"its intercept is {intercept!r}, not {problem.intercept!r}"
    elif intercept == "penalized" and getattr(estimator, "intercept_scaling", 1) != 1:
        yield f"its intercept is penalised with intercept_scaling={estimator.intercept_scaling}, not 1"

    if estimator.class_weight is not None and (problem.sample_weight == 1).all():
        factors = compute_class_weight(estimator.class_weight, classes=problem.classes, y=problem.y)
        if (factors != 1).any():
            yield f"it has class_weight={estimator.class_weight!r}, and the problem's rows have no weights"


def _loss(estimator: Any) -> str:
    if getattr(estimator, "multi_class", None) == "crammer_singer":
        return "crammer-singer loss"
    softmax = isinstance(estimator, LogisticRegression) or (_is_ours(estimator) and hasattr(estimator, "predict_proba"))
    return str(getattr(estimator, "loss", "log_loss" if softmax else "hinge"))


def _as_C(lam: float, total_weight: float, split: bool) -> float:
    """The C of ½‖w‖² + C Σ s·loss. Where w is `split` over two classes, λ bears on it half as hard."""
    return (1 if split else 0.5) / (lam * total_weight) if lam else math.inf
