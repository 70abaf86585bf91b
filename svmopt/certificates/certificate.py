"""What a certificate holds, and what it takes to pass."""

from dataclasses import dataclass

GAP_LIMIT = 1e-9
CONDITIONS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")


@dataclass(frozen=True)
class Certificate:
    """Evidence of optimality in floating point.

    The four KKT residuals are each the largest violation of that condition. `rounding_ratios` gives, in the
    same order, the largest violation as a multiple of the rounding error of its own terms; at most 1 passes.
    `w_error_bound` bounds the distance from w to the optimal w, by strong convexity.
    """

    primal_value: float
    dual_value: float
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementary_slackness: float
    rounding_ratios: tuple[float, float, float, float]
    w_error_bound: float

    @property
    def relative_gap(self) -> float:
        gap = abs(self.primal_value - self.dual_value)
        return gap / max(abs(self.primal_value), abs(self.dual_value)) if gap else 0.0

    @property
    def residuals(self) -> dict[str, float]:
        """The four KKT residuals by name."""
        return {name: getattr(self, name) for name in CONDITIONS}

    @property
    def failures(self) -> tuple[str, ...]:
        """Each test that the answer fails, in words. A NaN fails."""
        gap = [f"the relative gap is {self.relative_gap:.1e}, above {GAP_LIMIT:.0e}"]
        residuals = [
            f"the {name.replace('_', ' ')} residual is {ratio:.2g} times its rounding error"
            for name, ratio in zip(CONDITIONS, self.rounding_ratios, strict=True)
            if not ratio <= 1
        ]
        return tuple(residuals if self.relative_gap <= GAP_LIMIT else gap + residuals)

    @property
    def certified(self) -> bool:
        return not self.failures
