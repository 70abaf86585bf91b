"""Time softmax regression beside scikit-learn's, on unscaled data: python -m benchmarks.softmax DATA

svmopt's time includes building the problem and certifying the answer. An error is the objective's relative excess
over the certified optimum.
"""

from functools import partial
from statistics import geometric_mean

import numpy as np
from sklearn.linear_model import LogisticRegression

import svmopt
from benchmarks.datasets import load
from benchmarks.timing import data_folder, print_header, print_row, seconds, timed
from svmopt import losses

DATA_SETS = ("vehicle.csv", "satimage.csv", "letter.csv")
PENALTIES = (1e-2, 1e-4, 1e-6)
PEERS = {"newton-cholesky": {"tol": 1e-10}, "lbfgs": {}}


def certified(X, y, lam):
    return svmopt.solve(svmopt.SoftmaxRegression(X, y, lam))


def objective(model, X, y, lam):
    loss = losses.cross_entropy(model.decision_function(X), np.searchsorted(model.classes_, y))
    return loss.mean() + lam * np.sum(model.coef_**2)


def main():
    folder = data_folder(__doc__)
    print_header("data", "lam", "svmopt", "gap", *(title for peer in PEERS for title in (peer, "error")))
    ratios = []
    for name in DATA_SETS:
        X, y = load(folder, name)
        for lam in PENALTIES:
            ours, solution = timed(partial(certified, X, y, lam))
            cells = [name, f"{lam:g}", seconds(ours), f"{solution.certificate.relative_gap:.0e}"]
            for peer, options in PEERS.items():
                model = LogisticRegression(C=1 / (2 * lam * len(y)), solver=peer, **options)
                theirs, _ = timed(partial(model.fit, X, y))
                cells += [seconds(theirs), f"{objective(model, X, y, lam) / solution.objective - 1:.0e}"]
                if peer == "newton-cholesky":
                    ratios.append(theirs / ours)
            print_row(cells)
    print(f"\nnewton-cholesky at tol=1e-10 takes {geometric_mean(ratios):.1f} times as long (geometric mean).")


if __name__ == "__main__":
    main()
