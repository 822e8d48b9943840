"""Saved models: a NumPy `.npz` archive of plain arrays and one JSON header. See docs/files.md."""

import json
import os
import zipfile
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.judge import Certificate
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.inference.errors import Inference
from dualgap.problems.kernels import functions as kernels
from dualgap.problems.spaces.kernel import KernelModel
from dualgap.problems.spaces.models import LinearModel
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Ensemble
from dualgap.solvers.results.output import replacing
from dualgap.solvers.results.solution import Solution, Status, Training

VERSION = 1
# These names, and the fields of these records, are the format. Changing one needs a new version.
_RECORDS: dict[str, Any] = {
    "solution": Solution, "ensemble": Ensemble, "certificate": Certificate, "encoding": Encoding,
    "inference": Inference, "training": Training, "linear": LinearModel, "kernel": KernelModel,
    "rbf": kernels.RBF, "laplacian": kernels.Laplacian, "poly": kernels.Polynomial,
    "sigmoid": kernels.Sigmoid,
}  # fmt: skip
_NAMES = {kind: name for name, kind in _RECORDS.items()}


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    def inner(part: Any) -> Any:
        return _encode(part, arrays)

    if isinstance(value, Training):
        value = replace(value, rows=None)
    if type(value) in _NAMES:
        fields = {name: inner(getattr(value, name)) for name in value.__dataclass_fields__}
        return {"record": [_NAMES[type(value)], fields]}
    if sp.issparse(value):
        return {"csr": inner([value.data, value.indices, value.indptr, value.shape])}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"objects": inner(value.tolist())}
    if isinstance(value, np.ndarray):
        arrays[key := f"array{len(arrays)}"] = value
        return {"array": key}
    if isinstance(value, dict):
        return {"dict": [[inner(key), inner(part)] for key, part in value.items()]}
    if isinstance(value, list | tuple):
        parts = [inner(part) for part in value]
        return parts if isinstance(value, list) else {"tuple": parts}
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return value
    if callable(value) or isinstance(value, kernels.Custom):
        raise TypeError("A callable kernel cannot be saved. Use a named kernel, or 'precomputed'.")
    raise TypeError(f"{value!r} cannot be saved. Use text or numbers for labels and names.")


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_decode(part, arrays) for part in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "array":
        return arrays[content]
    if tag == "record":
        fields = {name: _decode(part, arrays) for name, part in content[1].items()}
        if "status" in fields:
            fields["status"] = Status(fields["status"])
        return _RECORDS[content[0]](**fields)
    parts = _decode(content, arrays)
    if tag == "csr":
        matrix = sp.csr_array(tuple(parts[:3]), shape=parts[3])
        matrix.check_format()  # compiled code trusts these indices
        return matrix
    return (
        np.array(parts, dtype=object)
        if tag == "objects"
        else {"tuple": tuple, "dict": dict}[tag](parts)
    )


def save(path: str | os.PathLike[str], model: Any) -> None:
    """The file appears whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {"format": "dualgap", "version": VERSION, "model": _encode(model, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The Solution that was saved or, for an SVM with many classes, the Ensemble."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if not (newer := header["version"] > VERSION):
                    model = _decode(header["model"], arrays)
                    if not isinstance(model, Solution | Ensemble):
                        raise TypeError("it holds no model")
        except (
            zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, AttributeError,
            EOFError, OSError, RuntimeError,
        ) as error:  # fmt: skip
            raise ValueError(
                f"{path} is damaged, or is not a dualgap model ({error}). Save the model again."
            ) from None
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, and this dualgap reads up to "
            f"{VERSION}. Upgrade dualgap."
        )
    return model
