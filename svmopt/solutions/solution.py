"""What every solution has."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from svmopt.arrays import Array, frozen
from svmopt.certificates.certificate import Certificate
from svmopt.errors import NoWeightVectorError
from svmopt.problems import Problem
from svmopt.solutions.scorers import KernelScorer, Scorer, checked_rows, predicted


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A fitted function, the problem that it answers, and the evidence. `method` is how it was found."""

    problem: Problem
    method: str
    certificate: Certificate
    _scorer: Scorer

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *vars(self._scorer).values()):
            if hasattr(value, "setflags") and value.ndim:
                frozen(value)

    @property
    def classes(self) -> NDArray[Any]:
        """The sorted labels. Of two, the later is +1."""
        return self.problem.classes

    @property
    def w(self) -> Array:
        """The weights: (d,) for a binary problem, and (K, d) otherwise."""
        if isinstance(self._scorer, KernelScorer):
            raise NoWeightVectorError(
                "A kernel solution has no w to show: w = Σ αᵢyᵢφ(xᵢ) lies in the kernel's feature space, which is "
                "never built and may have infinitely many dimensions. Use alpha, w_norm or decision_function."
            )
        return self._scorer.w

    @property
    def b(self) -> Any:
        """The intercept: a float for a binary problem, and (K,) otherwise."""
        b = self._scorer.b + 0.0
        return b if b.ndim else float(b)

    @property
    def objective(self) -> float:
        return self.certificate.primal_value

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X: (n,) for a binary problem, and (n, K) otherwise."""
        return self._scorer(checked_rows(X, self._scorer.width, self.problem.feature_names))

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row of X. A tie goes to the earlier class."""
        return predicted(self.classes, self.decision_function(X))

    def __repr__(self) -> str:
        status = "certified" if self.certificate.certified else "not certified"
        return f"<{type(self).__name__} of {self.problem!r}: objective {self.objective:.10g}, {status}>"
