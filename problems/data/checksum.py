"""A checksum of a matrix that changes with any entry's value or position, at memory speed.

It is the NH hash of UMAC (Black, Halevi, Krawczyk, Krovetz and Rogaway, 1999): add a random key to
each 64-bit word, and sum the products of the words' two halves. Integer sums are exact in any
order, so it is the same for any number of threads.
"""

import hashlib
import zlib
from dataclasses import dataclass

import numpy as np

from dualgap.problems.support.arrays import WORTH_COMPILING, Array, Matrix, is_dense
from dualgap.problems.support.threads import parallel_map

_PART_ENTRIES = 1 << 19  # one thread's task, and the most that is copied from a strided array
_KEYS = np.frombuffer(hashlib.shake_128().digest(8192), np.uint64)  # few enough to stay in cache


@dataclass(frozen=True)
class Checksum:
    value: bytes
    by_columns: bool  # the order in which it was read, as a copy may be laid out differently

    verbatim: bool  # whether the value is the entries themselves

    @classmethod
    def of(cls, X: Matrix, may_copy: bool = False) -> "Checksum":
        """A matrix too small for compiled code is copied faster than it is hashed."""
        by_columns = is_dense(X) and abs(X.strides[0]) < abs(X.strides[1])
        verbatim = may_copy and X.size < WORTH_COMPILING
        return cls(_value(X, by_columns, verbatim), by_columns, verbatim)

    def matches(self, X: Matrix) -> bool:
        return _value(X, self.by_columns, self.verbatim) == self.value


def _value(X: Matrix, by_columns: bool, verbatim: bool) -> bytes:
    arrays = [X.T if by_columns else X] if is_dense(X) else [X.data, X.indices, X.indptr]
    if verbatim:
        return b"".join(_bytes(array).data for array in arrays)
    parts = [part for array in arrays for part in _cut(array)]
    if arrays[0].size < WORTH_COMPILING:
        sums = [zlib.crc32(_bytes(part).data) for part in parts]
    else:
        from dualgap.problems.data.checksum_jit import of_runs

        sums = parallel_map(lambda part: int(of_runs(_words(part), _KEYS)), parts)
    return np.array([*X.shape, *sums], np.uint64).tobytes()


def _cut(array: Array) -> list[Array]:
    if array.size <= _PART_ENTRIES:
        return [array]
    if array.ndim == 2 and array.shape[1] > _PART_ENTRIES:
        return [part for line in array for part in _cut(line)]
    count = -(-array.size // _PART_ENTRIES)
    height = 8 * -(-len(array) // (8 * count)) if len(array) > 8 * count else 1  # whole words
    return [array[start : start + height] for start in range(0, len(array), height)]


def _bytes(part: Array) -> Array:
    # A copy of a long double may differ in its padding, and a pickle may swap bytes.
    kind = np.float64 if part.itemsize > 8 else part.dtype.newbyteorder("=")
    return np.ascontiguousarray(part, kind).reshape(-1).view(np.uint8)


def _words(part: Array) -> Array:
    """The entries' bits, padded to whole 64-bit words."""
    raw = _bytes(part)
    if len(raw) % 8 or not raw.view(np.uint64).flags.aligned:
        raw = np.concatenate([raw, np.zeros(-len(raw) % 8, np.uint8)])
    words = raw.view(np.uint64)
    words.flags.writeable = False  # so that one compiled version serves every input
    return words
