"""Data: bundled with scikit-learn, generated, or read from a folder."""

import gzip
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.cli import reading
from dualgap.cli.source import Source as DataFile
from dualgap.problems.support.arrays import Array, Matrix

Pair = tuple[Matrix, Array]  # X, and y as 0, 1, ... or, for regression, real


class Source(NamedTuple):
    name: str
    load: Callable[[], Pair]
    held_out: bool = False  # from tuning: run it to report, never to choose a method or a constant


def two_classes(labels: Any) -> Array:
    """A class that holds most rows against the rest, or else the first half of the classes."""
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) > 2 and 2 * counts.max() > len(codes):
        return np.asarray(codes == counts.argmax(), dtype=int)
    return np.asarray(codes >= len(classes) // 2, dtype=int)


def bundled(name: str) -> Pair:
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X, y


def gaussian(n: int, d: int, margin: float | None = None) -> Pair:
    """Correlated columns, with logistic label noise or, given a margin, separable classes."""
    random = np.random.default_rng(n + d)
    X = random.normal(size=(n, d))
    X += 0.7 * random.normal(size=(n, 1))
    w = random.normal(size=d)
    scores = X @ (w / np.linalg.norm(w))
    if margin is None:
        return X, (random.logistic(size=n) < 2 * scores).astype(int)
    X += np.outer(margin * np.sign(scores), w / np.linalg.norm(w))
    return X, (scores > 0).astype(int)


def survey(n: int) -> Pair:
    """Skewed amounts in natural units, one-hot categories, repeated rows and a rare class."""
    random = np.random.default_rng(n)
    amounts = np.round(random.lognormal([1, 2, 3, 4], 0.6, (n, 4)))
    dummies = [np.eye(k)[random.zipf(1.7, n) % k] for k in (3, 5, 8, 12)]
    X = np.hstack([amounts, *dummies])
    scores = (X - X.mean(0)) / X.std(0) @ random.normal(size=X.shape[1]) / 2
    y = (random.logistic(size=n) < scores - 2.5).astype(int)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def customers(n: int, classes: int) -> Pair:
    """Heavy-tailed factors, counts and flags, with classes of falling frequency."""
    random = np.random.default_rng(n)
    factors = random.standard_t(5, (n, 12)) @ np.triu(random.uniform(-0.5, 0.5, (12, 12)))
    counts = random.poisson(np.linspace(0.2, 3, 6), (n, 6)) / 2
    X = np.hstack([factors, counts, random.random((n, 6)) < np.geomspace(0.5, 0.05, 6)])
    scores = (X - X.mean(axis=0)) @ random.normal(0, 0.4, (24, classes)) - np.arange(classes) / 3
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def rings(n: int, d: int) -> Pair:
    """A noisy, curved boundary."""
    random = np.random.default_rng(n + d)
    X = random.normal(size=(n, d))
    scores = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, 3:6] ** 2).sum(1) / 2 - 1.4
    return X, (random.logistic(size=n) < 5 * scores).astype(int)


def text(n: int, d: int) -> Pair:
    """Word counts under Zipf's law, with topics that favour some words, as tf-idf."""
    random = np.random.default_rng(n + d)
    topic, rows = random.integers(20, size=n), np.repeat(np.arange(n), 150)
    words = (d ** random.random(len(rows))).astype(int) - 1
    topical = random.random(len(rows)) < 0.05
    words[topical] = (words[topical] * 7 + 997 * topic[rows[topical]] + 500) % d
    return tf_idf(sp.csr_array((np.ones(len(rows)), (rows, words)), (n, d))), topic % 2


def curve(n: int, d: int) -> Pair:
    """A real target: a linear trend, a ripple and heavy-tailed noise."""
    random = np.random.default_rng(n + d)
    X = random.normal(size=(n, d))
    trend = X @ random.normal(size=d) / np.sqrt(d)
    return X, trend + np.sin(2 * X[:, 0]) / 2 + random.standard_t(4, n) / 5


def features(n: int, d: int, classes: int) -> Pair:
    """A network's last layer: rectified mixtures, in float32, of factors whose variances decay."""
    random = np.random.default_rng(n + d + classes)
    y, rank = random.permutation(n) % classes, d // 2
    centres = random.normal(size=(classes, rank)) * np.sqrt(2 * np.log(classes) / rank)
    factors = (centres[y] + random.normal(size=(n, rank))) / np.arange(1, rank + 1) ** 0.7
    mixed = factors.astype(np.float32) @ random.standard_normal((rank, d), np.float32)
    return np.maximum(mixed / 2 + 0.3, 0), y


def clicks(n: int, levels: int) -> Pair:
    """Eight categories of up to `levels` values under Zipf's law, one-hot with their crosses."""
    random = np.random.default_rng(n + levels)
    X = one_hot((np.geomspace(4, levels, 8) ** random.random((n, 8))).astype(int))
    scores = X @ random.normal(0, 0.35, X.shape[1])
    return X, (random.logistic(size=n) < scores - scores.mean() - 1.5).astype(int)


def markers(n: int, d: int) -> Pair:
    """Standardised genotypes: two haplotypes, whose neighbouring sites are correlated."""
    random = np.random.default_rng(n + d)
    frequency, X = random.uniform(0.05, 0.5, d), np.empty((d, n))
    draws = random.random((2, n))
    for j in range(d):
        draws = np.where(random.random((2, n)) < 0.2, random.random((2, n)), draws)
        X[j] = (draws < frequency[j]).sum(axis=0) - 2 * frequency[j]
    X /= np.sqrt(2 * frequency * (1 - frequency))[:, None]
    scores = random.normal(0, 0.3, 60) @ X[random.integers(d, size=60)]
    return np.ascontiguousarray(X.T), (random.logistic(size=n) < scores).astype(int)


def one_hot(codes: Array) -> Matrix:
    """Indicators of each column's values, and of each two and three neighbouring columns'."""
    n, d = codes.shape
    blocks = []
    for first in range(d):
        level = np.zeros(n, int)
        for column in codes.T[first : first + 3]:
            level = np.unique(level * (column.max() + 1) + column, return_inverse=True)[1]
            blocks.append(sp.csr_array((np.ones(n), level, np.arange(n + 1))))
    return for_every_peer(sp.hstack(blocks, "csr"))


def tf_idf(counts: Matrix) -> Matrix:
    from sklearn.feature_extraction.text import TfidfTransformer

    return for_every_peer(TfidfTransformer().fit_transform(counts))


def for_every_peer(X: Matrix) -> Matrix:
    """LIBLINEAR and LIBSVM take only 32-bit indices."""
    X = sp.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    X.sort_indices()
    return X


def standardised(load: Callable[[], Pair]) -> Pair:
    from sklearn.preprocessing import StandardScaler

    X, y = load()
    return StandardScaler(with_mean=not sp.issparse(X)).fit_transform(X), y


def at_most(rows: int, load: Callable[[], Pair]) -> Pair:
    X, y = load()
    kept = np.sort(np.random.default_rng(0).permutation(len(y))[:rows])
    return X[kept], y[kept]


def _categories(path: Path) -> Array | None:
    """Each cell's code, if the features are text and whole numbers, as in a log of events."""
    import pandas as pd

    table = pd.read_csv(path)
    kinds = {dtype.kind for dtype in table.dtypes.iloc[:-1]}
    if "O" not in kinds or "f" in kinds:
        return None
    return np.column_stack([pd.factorize(table[name], True, False)[0] for name in table])


def read_labelled(path: Path) -> tuple[Matrix, Array]:
    """A CSV file with its label last, a LIBSVM file, X and y in .npz, or MNIST-style images."""
    if path.suffix == ".npz":
        with np.load(path) as stored:
            X = stored["X"]
            return X.astype(np.promote_types(X.dtype, np.float32), copy=False), stored["y"]
    if ".csv" in path.suffixes and (categories := _categories(path)) is not None:
        return one_hot(categories[:, :-1]), categories[:, -1]
    if "idx3" in path.name:
        labels = path.with_name(path.name.replace("images-idx3", "labels-idx1"))
        y = np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)
        pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16)
        return pixels.reshape(len(y), -1) / 255, y
    rows = reading.read_training(DataFile(path))
    X, y = rows.encoding.apply(rows.features), rows.y
    if not sp.issparse(X):
        return np.ascontiguousarray(X), y
    counts = X.shape[1] > 10_000 and not (X.data % 1).any()
    return tf_idf(X) if counts else for_every_peer(X), y


def _read(path: Path) -> Pair:
    X, labels = read_labelled(path)
    return X, np.unique(labels, return_inverse=True)[1]


def in_folder(folder: Path) -> Iterator[Source]:
    for path in sorted(folder.iterdir()):
        if {".csv", ".libsvm", ".svm", ".npz"} & set(path.suffixes):
            yield Source(re.split(r"\.(?:csv|libsvm|npz)", path.name)[0], partial(_read, path))
        elif path.name == "train-images-idx3-ubyte.gz":
            yield Source(folder.name, partial(_read, path))
