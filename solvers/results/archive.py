"""Records in a NumPy `.npz` archive: plain arrays and one JSON header. See docs/saved-models.md."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from dataclasses import fields
from typing import Any, BinaryIO, TypeVar

import numpy as np
import scipy.sparse as sp

from dualgap.problems.certificate.check import Certificate
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.inference.errors import Inference
from dualgap.problems.kernels import functions as kernels
from dualgap.problems.spaces.models import KernelModel, LinearModel
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results.output import replacing

VERSION = 2
UNSAVED = {"saved": False}  # the metadata of a field that is left out of files and pickles

# These names, with those given to `record`, and the fields of each are the format.
# A field that a file lacks takes its default. Any other change needs a version and a migration.
_RECORDS: dict[str, Any] = {
    "certificate": Certificate,
    "encoding": Encoding,
    "inference": Inference,
    "linear": LinearModel,
    "kernel": KernelModel,
    "rbf": kernels.RBF,
    "laplacian": kernels.Laplacian,
    "poly": kernels.Polynomial,
    "sigmoid": kernels.Sigmoid,
}

Kind = TypeVar("Kind", bound=type)
Migration = Callable[[str, dict[str, Any]], dict[str, Any]]  # a record's name and old fields


def record(name: str) -> Callable[[Kind], Kind]:
    """A decorator that lets a dataclass be saved, under this name."""

    def register(kind: Kind) -> Kind:
        _RECORDS[name] = kind
        return kind

    return register


def saved_fields(value: Any) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in fields(value) if f.metadata != UNSAVED}


class _Encoder:
    """An array, record or tuple that is held in several places is written once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._names = {kind: name for name, kind in _RECORDS.items()}
        self._written: list[Any] = []  # records and tuples, kept alive so that ids stay unique
        self._references: dict[int, dict[str, Any]] = {}

    def encode(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in self._references:
            return self._references[id(value)]
        if type(value) in self._names:
            members = {name: self.encode(part) for name, part in saved_fields(value).items()}
            return self._first(value, {"record": [self._names[type(value)], members]})
        if isinstance(value, tuple):
            return self._first(value, {"tuple": self.encode(list(value))})
        if isinstance(value, list):
            return [self.encode(part) for part in value]
        if isinstance(value, dict):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if sp.issparse(value):
            return {"csr": self.encode([value.data, value.indices, value.indptr, value.shape])}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
            return {"objects": self.encode(value.tolist())}
        if isinstance(value, np.ndarray):
            key = f"array{len(self.arrays)}"
            self.arrays[key] = value
            return self._references.setdefault(id(value), {"array": key})
        if callable(value) or isinstance(value, kernels.Custom):
            raise TypeError(
                "A callable kernel cannot be saved. Use a named kernel, or 'precomputed'."
            )
        raise TypeError(f"{value!r} cannot be saved. Use text or numbers for labels and names.")

    def _first(self, value: Any, encoded: dict[str, Any]) -> dict[str, Any]:
        self._references[id(value)] = {"same": len(self._written)}
        self._written.append(value)
        return encoded


def write(path: str | os.PathLike[str], model: Any) -> None:
    """The file appears whole or not at all."""
    encoder = _Encoder()
    header = {"format": "dualgap", "version": VERSION, "model": encoder.encode(model)}
    encoder.arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    content = io.BytesIO()  # a zip writer seeks, which a device cannot
    np.savez(content, allow_pickle=False, **encoder.arrays)
    with replacing(path) as file:
        file.write(content.getbuffer())


class Archive:
    """A file that is being read."""

    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file)
        self._arrays: dict[str, Array] = {}
        self._read: list[Any] = []
        self._header = json.loads(self._array("header").tobytes())
        self.version = int(self._header["version"])

    def model(self, migrate: Migration | None) -> Any:
        return self._decode(self._header["model"], migrate)

    def _array(self, key: str) -> Array:
        if key not in self._arrays:
            # zipfile checks a member's CRC on reaching its end, where NumPy alone may stop short.
            member = io.BytesIO(self._zip.read(f"{key}.npy"))
            self._arrays[key] = np.load(member, allow_pickle=False)
        return self._arrays[key]

    def _decode(self, value: Any, migrate: Migration | None) -> Any:
        if isinstance(value, list):
            return [self._decode(part, migrate) for part in value]
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        match tag:
            case "array":
                return self._array(content)
            case "same":
                return self._read[content]
            case "record":
                name, encoded = content
                members = {key: self._decode(part, migrate) for key, part in encoded.items()}
                self._read.append(_RECORDS[name](**migrate(name, members) if migrate else members))
                return self._read[-1]
            case "tuple":
                self._read.append(tuple(self._decode(content, migrate)))
                return self._read[-1]
            case "dict":
                return dict(self._decode(content, migrate))
            case "objects":
                return np.array(self._decode(content, migrate), dtype=object)
            case "csr":
                values, indices, starts, shape = self._decode(content, migrate)
                matrix = sp.csr_array((values, indices, starts), shape=shape)
                matrix.check_format()  # compiled code trusts these indices
                return matrix
        raise ValueError(f"unknown key {tag!r}")
