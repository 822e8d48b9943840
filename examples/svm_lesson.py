"""Support vector machines. Figures go to ./figures."""

from pathlib import Path

import numpy as np

import dualgap as dg
from dualgap import plot

figures = Path("figures")
figures.mkdir(exist_ok=True)
X = np.array([[1, 2], [2, 3], [3, 1], [4, 3], [5, 3], [6, 2]])
y = np.array([0, 0, 0, 1, 1, 1])

hard = dg.solve(dg.HardMarginSVM(X, y))
print(hard)
print("α:", hard.alpha, "distances:", hard.distance(X))
print("confidence y f(x):", (2 * y - 1) * hard.decision_function(X))
plot.save(plot.boundary(hard), figures / "hard-margin.png")

# Many lines separate these points. The SVM's is the one with the widest margin.
lines = [([1, 0], -3.5), ([1, 1.2], -6.3), hard]
plot.save(plot.candidates(X, y, lines), figures / "candidates.png")

# Any C from 0.625, the largest α, gives the hard margin. Below that the margin widens.
for C in (10, 0.3, 0.1, 0.04):
    soft = dg.solve(dg.SoftMarginSVM(X, y, C=C))
    print(f"C = {C}: w = {soft.coef}, b = {soft.intercept:.3g}")
    plot.save(plot.boundary(soft), figures / f"soft-margin-{C}.png")
print("unsquared, C = 0.1: w =", dg.solve(dg.SoftMarginSVM(X, y, 0.1, norm="unsquared")).coef)

# One outlier narrows a hard margin, and a soft margin ignores it.
noisy, labels = np.vstack([X, [3.8, 2.8]]), np.append(y, 0)
for name, make in (("hard", dg.HardMarginSVM), ("soft", dg.SoftMarginSVM)):
    plot.save(plot.boundary(dg.solve(make(noisy, labels))), figures / f"outlier-{name}.png")

# The 0-1 loss, beside the hinge that bounds it.
print(dg.compare(dg.ZeroOneSVM(np.vstack([X, [5, 2.5]]), labels, C=10)))

# The kernel trick: (1 + x·z)² is an inner product of quadratic features.
points = np.random.default_rng(0).uniform(-1.5, 1.5, (150, 2))
outside, (u, v), root = (points**2).sum(axis=1) > 1, points.T, np.sqrt(2)
features = np.column_stack([root * u, root * v, u**2, root * u * v, v**2])
problem = dg.KernelSVM(points, outside, kernel="poly", degree=2, gamma=1, coef0=1)
trick, explicit = dg.solve(problem), dg.solve(dg.SoftMarginSVM(features, outside))
print(f"kernel {trick.objective:.6f}, explicit features {explicit.objective:.6f}")
plot.save(plot.boundary(trick), figures / "kernel-trick.png")
plot.save(plot.primal_dual(dg.compare(problem)), figures / "primal-dual.png")

# The dual's bound rises to meet the primal's objective.
traced = dg.solve(problem, "accelerated", trace=True)
plot.save(plot.gap(traced), figures / "gap.png")
