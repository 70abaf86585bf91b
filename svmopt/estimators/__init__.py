"""scikit-learn classifiers whose every fit is certified. Each exposes the solutions behind it."""

from svmopt.estimators.linear import MulticlassSVC, SoftmaxClassifier
from svmopt.estimators.svc import SVC

__all__ = ["SVC", "MulticlassSVC", "SoftmaxClassifier"]
