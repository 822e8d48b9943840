"""Small seeded data, and real data where a copy lies beside the checkout."""

import os
from pathlib import Path

import numpy as np
import pytest

import dualgap as dg

SHARED = Path(os.environ.get("DUALGAP_SHARED", Path(__file__).parents[2] / "shared"))
needs_shared = pytest.mark.skipif(
    not (SHARED / "data").is_dir(),
    reason="needs the public data sets, in ../shared or the folder that DUALGAP_SHARED names",
)

SIX_X = np.array([[1, 2], [2, 3], [3, 1], [4, 3], [5, 3], [6, 2]])
SIX_Y = np.array([[0], [0], [0], [1], [1], [1]])


def blobs(n=80, d=4, seed=0, shift=1.0):
    """Overlapping Gaussian classes, labelled ±1."""
    random = np.random.default_rng(seed)
    y = np.where(np.arange(n) % 3 == 0, 1, -1)
    return random.normal(size=(n, d)) + y[:, None] * shift / np.sqrt(d), y


def separable(n=80, d=4, seed=0, margin=0.3):
    random = np.random.default_rng(seed)
    X, direction = random.normal(size=(n, d)), np.ones(d) / np.sqrt(d)
    y = np.where(X @ direction > 0.2, 1, -1)
    return X + margin * np.outer(y, direction), y


# Each formulation with data that suits it.
FORMULATIONS = {
    "logistic": (lambda X, y, **k: dg.Logistic(X, y, C=2.0, **k), blobs),
    "unpenalised": (dg.Logistic, blobs),
    "hard": (dg.HardMarginSVM, separable),
    "soft": (lambda X, y, **k: dg.SoftMarginSVM(X, y, C=2.0, **k), blobs),
    "rbf": (lambda X, y, **k: dg.KernelSVM(X, y, C=2.0, gamma=0.3, **k), blobs),
    "hard-rbf": (lambda X, y, **k: dg.KernelSVM(X, y, C=np.inf, gamma=0.5, **k), separable),
}
each_formulation = pytest.mark.parametrize("kind", FORMULATIONS)


def example(kind, n=80, d=4, seed=0, **options):
    make, sample = FORMULATIONS[kind]
    return make(*sample(n, d, seed), **options)
