"""The certificate of a softmax or logistic fit, and the evidence that an unpenalised one has no minimiser.

Two lower bounds on the optimum are known from the fit alone. One is the maximum-entropy dual at its probabilities.
That divides the gradient's rounding error by λ, so where λ is 0 or lost beside the data, Newton's decrement gives
the other. docs/softmax.md derives both.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from svmopt.arrays import BLOCK_ENTRIES, EPS, Array, blocks, dense
from svmopt.certificates.certificate import GAP_LIMIT, Certificate
from svmopt.programs.likelihood.basis import MAX_UNKNOWNS, Basis
from svmopt.programs.likelihood.curvature import factored_curvature
from svmopt.programs.likelihood.objective import Fit, Likelihood

LEAST_OBJECTIVE = 1e-180  # below this, the terms of the gradient and the Hessian begin to underflow
# The decrement costs a Hessian, so it is left out when the entropy dual gives a relative gap and error of w within:
TIGHT_GAP, TIGHT_W = 1e-12, 1e-3
MAX_REACH = 0.5  # a minimiser exists if the reach is below 1; the rest is room for the reach's own rounding


@dataclass(frozen=True)
class LikelihoodCertificate(Certificate):
    """`stationarity` is the largest entry of the gradient, and `dual_feasibility` the largest for a free intercept.

    The primal has no constraints, so the other two residuals are 0. `newton_decrement` is √(gᵀH⁻¹g) where that gave
    `dual_value`, and with it the evidence that a minimiser exists. It is None where the entropy dual did.
    """

    newton_decrement: float | None = None

    @property
    def failures(self) -> tuple[str, ...]:
        lost = (f"the objective is {self.primal_value:.1e}, too near underflow to judge",)
        return super().failures + (lost if self.primal_value < LEAST_OBJECTIVE else ())


def judge_likelihood(basis: Basis, fit: Fit) -> LikelihoodCertificate:
    """Certify a fit of `program.precisely_at(V)`. The basis is the program's, and holds nothing of how V was found."""
    program, gradient = fit.program, np.abs(fit.gradient)
    score_rounding = program.score_rounding(fit.V)
    # A long sum of equal terms rounds the same way each time, so its error grows with its length.
    relative = EPS * (16 + len(program.s) / 4) + 2 * score_rounding
    penalty_rounding = 64 * EPS * program.ridge * np.linalg.norm(fit.V[:, program.ridge > 0])
    rounding = (np.abs(fit.residual) * relative) @ program.magnitudes + penalty_rounding
    rounding += _unseen(fit)
    ratios = np.divide(
        gradient, rounding, out=np.where(gradient == 0, 0.0, np.inf), where=(rounding > 0) & (rounding < np.inf)
    )

    dual, error, decrement = 0.0, math.inf, None
    if program.lam > 0:
        dual = max(_entropy_dual(fit), 0.0)
        hidden = float((gradient + rounding)[:, -1] @ (1 + np.abs(fit.V[:, -1]))) if program.free else 0.0
        hidden += float(program.s @ (EPS * fit.losses) + np.abs(fit.residual).sum(axis=0) @ score_rounding)
        error = math.sqrt((abs(fit.objective - dual) + hidden) / program.lam)
    tight = abs(fit.objective - dual) <= TIGHT_GAP * fit.objective and error <= TIGHT_W * np.linalg.norm(fit.V)
    if not tight and basis.unknowns <= MAX_UNKNOWNS and (bound := _newton_bound(basis, fit, score_rounding)):
        if bound.gap < abs(fit.objective - dual):
            dual, decrement = fit.objective - bound.gap, bound.decrement
        error = min(error, bound.distance)

    # Logistic regression's w is the difference of two rows, each of which has its gradient and half its error.
    error *= math.sqrt(2) if program.problem.binary else 1
    balance = (float(gradient[:, -1].max()), float(ratios[:, -1].max())) if program.free else (0.0, 0.0)
    rounding_ratios = (float(ratios.max()), 0.0, balance[1], 0.0)
    residuals = (float(gradient.max()), 0.0, balance[0], 0.0)
    return LikelihoodCertificate(fit.objective, dual, *residuals, rounding_ratios, error, decrement)


def is_recession(program: Likelihood, direction: Array) -> bool:
    """Whether some sample gains on a rival class along a direction, and none loses by more than rounding."""
    gains, rounding = -program.scores(direction), program.score_rounding(direction)
    tie = np.minimum(rounding, GAP_LIMIT * gains.max())
    return bool((gains > rounding).any() and (gains >= -tie).all())


def _unseen(fit: Fit) -> Array:
    """What a rare column takes on from those it is collinear with: one rounding of a class's whole residual."""
    program = fit.program
    return np.asarray(EPS * np.outer(np.abs(fit.residual).sum(axis=1), np.sqrt(program.s @ program.Z**2)))


def _entropy_dual(fit: Fit) -> float:
    """Σ sᵢ H(qᵢ) − ‖Σ sᵢ (qᵢ − yᵢ) xᵢᵀ‖² / 4λ, where q is the fit's probabilities, made feasible."""
    program, residual = fit.program, fit.residual
    if program.free:
        # Each class must get its own share of the probability. Mix in as little as does it of one more distribution.
        share, excess = np.bincount(program.codes, program.s), residual.sum(axis=1)
        over = excess > 0
        mix = float(np.max(excess[over] / (share + excess)[over], initial=0.0))
        added = np.outer(np.maximum(mix * share - (1 - mix) * excess, 0), program.s)
        residual = (1 - mix) * residual + added
    rivals = residual / program.s
    rivals.put(program.own, 0)
    missing = np.minimum(rivals.sum(axis=0), 1)
    entropy = special.entr(rivals).sum(axis=0) - special.xlog1py(1 - missing, -missing)
    rivals.put(program.own, -missing)
    pull = ((rivals * program.s) @ program.Z)[:, program.ridge > 0]
    return float(program.s @ entropy) - float(np.vdot(pull, pull)) / (4 * program.lam)


@dataclass(frozen=True)
class _NewtonBound:
    decrement: float
    gap: float  # the objective less the optimum is at most this
    distance: float  # and ‖W − W*‖ at most this


def _newton_bound(basis: Basis, fit: Fit, score_rounding: Array) -> _NewtonBound | None:
    """Bounds from the decrement ν, or None if it does not show that a minimiser exists.

    Let a step of length 1 in the Hessian's norm move no difference of two scores by more than R. The curvature along
    it decays no faster than exp(−Rt), so if the reach Rν is below 1, the objective turns upward within ν/(1 − Rν).
    """
    program = fit.program
    if not basis.unknowns:
        return _NewtonBound(0.0, 0.0, 0.0)
    curvature = factored_curvature(basis, fit, lift=-1)
    if curvature.factor is None:
        return None
    K, D = curvature.diagonal.shape
    # Against the class of most curvature, H⁻¹ for class k is Mᵀ M, where M is that class's block of columns.
    inverse = linalg.lapack.dtrtri(curvature.factor, lower=True)[0].reshape(K * D, K, D) / np.sqrt(curvature.diagonal)
    gradient = basis.reduce(fit.balanced_gradient)
    decrement = float(np.linalg.norm(inverse.reshape(K * D, K * D) @ gradient.ravel()))

    spread = noise = trace = 0.0
    for k in range(K):
        block = inverse[:, k].T @ inverse[:, k]
        for rows in blocks(len(program.s), BLOCK_ENTRIES // D):
            Z = dense(basis.Z[rows])
            spread = max(spread, float(np.einsum("ij,ij->i", Z @ block, Z).max()))
        variances = block.diagonal() if basis.B is None else np.einsum("ij,ij->i", basis.B @ block, basis.B)
        noise += 4 * EPS * float(fit.terms[k] @ np.sqrt(np.abs(variances)))
        trace += float(np.abs(variances[: program.problem.X.shape[1]]).sum())
    noise += math.sqrt(np.abs(fit.residual).sum(axis=0) @ score_rounding**2)
    reach = 2 * math.sqrt(spread) * (decrement + noise)
    if not reach <= MAX_REACH:
        return None
    # The basis leaves out whatever part of W no sample sees. The optimum has none, and the penalty counts it.
    unseen = fit.V - basis.least_norm(fit.V)
    gap = decrement**2 / (2 * (1 - reach)) + float(np.vdot(unseen * program.ridge, unseen)) / 2
    distance = math.sqrt(trace) * (decrement + noise) / (1 - reach) + float(np.linalg.norm(unseen))
    return _NewtonBound(decrement, gap, distance)
