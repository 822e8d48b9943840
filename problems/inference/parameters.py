"""The moves that θ may make, and what the data says of each of the caller's parameters."""

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.data.factor import Factor
from dualgap.problems.inference.covariance import Inverse, invert, moved
from dualgap.problems.inference.likelihoods import Likelihood
from dualgap.problems.support.arrays import Array

_DIVERGING = 1e-7  # of a separating direction's largest entry, in standardised columns


def against(reference: int, classes: int, width: int) -> Array:
    """The map from every class's (w, b) to the other classes' differences from the reference's."""
    contrasts = np.delete(np.eye(classes) - np.eye(classes)[reference], reference, axis=0)
    return np.kron(contrasts, np.eye(width))


class Parameters:
    """θ is one block (w, b), or one for each class but the last, laid end to end."""

    def __init__(self, data: Dataset, free: Array | None) -> None:
        self.classes = data.class_shape[0] if data.class_shape else 0
        blocks, self.width = max(self.classes - 1, 1), data.d + 1
        self.fitted = np.tile(np.append(np.ones(data.d, dtype=bool), data.fit_intercept), blocks)
        self.constrained = free is not None
        self.free = (np.eye(len(self.fitted)) if free is None else free) * self.fitted[:, None]
        shift = np.eye(self.width)
        shift[-1, :-1] = -data.columns.origin
        self.to_caller = np.kron(np.eye(blocks + bool(self.classes), blocks), shift)
        size = np.append(np.where(data.columns.size > 0, data.columns.size, 1.0), 1.0)
        self.size = np.tile(size, blocks)

    def invert(self, factor: Factor) -> Inverse:
        if self.constrained or factor.deficient:
            root = np.zeros((len(factor.root()), len(self.fitted)))
            root[:, self.fitted] = factor.root()
            return invert(root, self.free, self.size)
        root = np.zeros((len(self.fitted), factor.width))
        root[self.fitted] = np.linalg.inv(factor.root())
        return Inverse(root, root[:, :0], self.size)

    def notes(
        self, likelihood: Likelihood, inverse: Inverse, witness: Array | None
    ) -> tuple[str, ...]:
        """With many classes, for each choice of reference in turn."""
        if not (self.constrained or inverse.null.size or witness is not None):
            return ("",)
        anywhere = inverse if witness is None else self.invert(likelihood.information_anywhere())
        direction = None if witness is None else witness.T.ravel()
        if not self.classes:
            return tuple(self._notes(np.eye(self.width), inverse, anywhere, direction))
        maps = (against(reference, self.classes, self.width) for reference in range(self.classes))
        return tuple(
            note for each in maps for note in self._notes(each, inverse, anywhere, direction)
        )

    def _notes(
        self, shown: Array, here: Inverse, anywhere: Inverse, witness: Array | None
    ) -> Array:
        """For the combinations of the caller's parameters that are the rows of `shown`."""
        to_shown, notes = shown @ self.to_caller, np.full(len(shown), "", dtype=object)
        if witness is not None:
            undetermined, direction = moved(here.null, to_shown, here.unit), shown @ witness
            notes[undetermined] = "separated, so not identified"
            speed = np.abs(direction) * self.size
            diverging = undetermined & (speed > _DIVERGING * speed.max())
            notes[diverging & (direction > 0)] = "diverges to +inf"
            notes[diverging & (direction < 0)] = "diverges to -inf"
        if self.constrained:
            notes[~moved(self.free, to_shown, self.size)] = "pinned by a constraint"
        notes[moved(anywhere.null, to_shown, anywhere.unit)] = "aliased, so not identified"
        return notes
