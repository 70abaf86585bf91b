"""What does a kernel do? It finds the widest margin in a space of features that it never builds."""

import numpy as np

import svmopt

X = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
y = ["same", "same", "differ", "differ"]

try:
    svmopt.solve(svmopt.HardMarginSVM(X, y))
except svmopt.NotSeparableError as refusal:
    print("No line separates XOR: both classes' hulls hold the point", refusal.point)

by_kernel = svmopt.solve(svmopt.HardMarginSVM(X, y, kernel=svmopt.Polynomial(degree=2, gamma=1, coef0=1)))
print("The kernel (1 + x.z)^2 does, with alpha =", by_kernel.alpha)


def features(X):
    """Six features whose dot product is that kernel."""
    u, v = np.transpose(X)
    return np.column_stack([np.ones(len(u)), 2**0.5 * u, 2**0.5 * v, u**2, v**2, 2**0.5 * u * v])


# A linear SVM on those features is the same classifier. It needs only the last of them, the product uv.
by_features = svmopt.solve(svmopt.HardMarginSVM(features(X), y))
print("On the features themselves, w =", by_features.w.round(6) + 0)
new = np.array([[0.5, 3.0], [2.0, -1.0]])
print("Scores of new points, by the kernel:  ", by_kernel.decision_function(new))
print("Scores of new points, by the features:", by_features.decision_function(features(new)))

# The RBF kernel has infinitely many features. Raise gamma, and the boundary bends until it learns the rows by heart.
points = np.random.default_rng(0).normal(size=(1100, 2))
near = np.linalg.norm(points, axis=1) < 1.2
print("\nA disc, learnt from 100 points and tried on 1,000 more:")
accuracy = {}
for gamma in (0.001, 1, 1000):
    solution = svmopt.solve(svmopt.SoftMarginSVM(points[:100], near[:100], C=10, kernel=svmopt.RBF(gamma)))
    right = solution.predict(points) == near
    accuracy[gamma] = seen, unseen = right[:100].mean(), right[100:].mean()
    print(f"gamma = {gamma:<6} {len(solution.support):>3} support vectors, right on {seen:.0%} and {unseen:.0%}")
