"""Logistic classification. Figures go to ./figures."""

from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dualgap as dg
from dualgap import plot

figures = Path("figures")
figures.mkdir(exist_ok=True)
X = np.array([[1, 2], [2, 3], [3, 1], [4, 3], [5, 3], [6, 2]])
y = np.array([0, 0, 0, 1, 1, 1])

# On one column the model is a sigmoid. A straight line through the same labels leaves [0, 1].
hours = np.array([[0.5], [1], [1.5], [2], [2.5], [3], [3.5], [4], [4.5], [5], [14]])
passed = np.array([0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1])
sigmoid = dg.solve(dg.Logistic(hours, passed))
plot.save(plot.curve(sigmoid), figures / "sigmoid.png")
line = dg.solve(dg.LeastSquares(hours, passed))
both = plot.curve(line, hours, passed, ax=plot.curve(sigmoid))
plot.save(both, figures / "linear-against-logistic.png")

# Gradient descent on the mean cross-entropy. It warns that it has not converged...
problem = dg.Logistic(X, y)
descent = dg.solve(problem, "gd", learning_rate=0.01, max_iter=1000)
print("mean loss:", descent.history[::100] / len(y))
print("p(5, 2):", descent.predict_proba([[5, 2]])[0, 1])
print("accuracy:", np.mean(descent.predict(X) == y))
plot.save(plot.boundary(descent), figures / "descent.png")
plot.save(plot.history(descent), figures / "loss-curve.png")

# ...and it never will, as the six points are separable. A penalty gives them an optimum.
print(dg.solve(problem))
penalised = dg.Logistic(X, y, C=1)
comparison = dg.compare(penalised, ["clarabel", "native", "gd", "sgd", "accelerated"])
print(comparison)
plot.save(plot.convergence(comparison), figures / "convergence.png")

# Too long a step overshoots, and the warning says so.
print(dg.solve(penalised, "gd", learning_rate=5, max_iter=100).message)

# Squared features turn a line into a circle.
points = np.random.default_rng(0).uniform(-1.5, 1.5, (400, 2))
squares, outside = points**2, (points**2).sum(axis=1) > 1
circle = dg.solve(dg.Logistic(squares, outside, C=100))
print("{:.2f} x₁² + {:.2f} x₂² = 1".format(*circle.coef / -circle.intercept))
plot.save(plot.boundary(circle), figures / "circle-in-squares.png")
steps = make_pipeline(FunctionTransformer(np.square), dg.LogisticRegression(C=100))
plot.save(plot.boundary(steps.fit(points, outside), points, outside), figures / "circle.png")

# Squared error on a sigmoid is not convex, and the cross-entropy is.
plot.save(plot.losses(), figures / "losses.png")

# Linear regression, for contrast.
prices = [828.659973, 833.450012, 819.23999, 828.349976, 831.659973]
print(dg.compare(dg.LeastSquares(np.arange(1, 6)[:, None], prices)))
