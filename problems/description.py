"""A problem without its rows: as one line for people, and as a recipe for a saved model."""

from typing import Any

import numpy as np

from dualgap.problems.data.dataset import Dataset
from dualgap.problems.losses.base import Loss
from dualgap.problems.penalties.base import Penalty
from dualgap.problems.spaces.choice import KernelChoice


def title(
    kind: str, data: Dataset, settings: dict[str, Any], kernel: KernelChoice, constraints: Any
) -> str:
    n = data.n if data.trials is None else np.count_nonzero(data.trials.leading)
    parts = [f"{n:,} rows x {data.d:,}{' sparse' if data.rows.sparse else ''} columns"]
    parts += [f"{count} classes" for count in data.class_shape]
    for name, value in settings.items():
        if name not in vars(kernel):
            parts.append(f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}")
    if "kernel" in settings:
        parts.append(str(kernel.resolved(data)))
    if data.trials is not None:
        parts[0] = f"{data.trials.counts.sum():,.0f} trials in {parts[0]}"
    if data.offset is not None:
        parts.append("an offset")
    if constraints:
        parts.append(str(constraints))
    return f"{kind}({', '.join(parts)})"


def recipe(kind: str, data: Dataset, settings: dict[str, Any], constraints: Any) -> dict[str, Any]:
    """Its keys are part of the file format. `verify` builds the problem again from them."""
    weights = data.weights
    settings = {name: _as_data(value) for name, value in settings.items()}
    return {
        "problem": kind,
        "settings": settings | {"fit_intercept": data.fit_intercept},
        "sample_weight": None if weights.min() == 1 == weights.max() else weights,
        "constrained": bool(constraints),
        "affine_constraints": constraints and constraints.as_data(),
        "offset": data.offset is not None,
        "trials": data.trials is not None,
        "clusters": data.clusters is not None,
    }


def _as_data(setting: Any) -> Any:
    """One of our own penalties as its name and arguments. A user's class is code: only its repr."""
    if not isinstance(setting, Loss | Penalty):
        return setting
    ours = type(setting).__module__.startswith("dualgap.")
    if ours and hasattr(setting, "arguments"):
        return {"name": type(setting).__name__, "arguments": setting.arguments()}
    return repr(setting)
