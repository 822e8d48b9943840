"""The error that carries a proof."""

from typing import Any


class InfeasibleError(ValueError):
    """No model exists, and `witness` proves it."""

    def __init__(self, message: str, witness: Any = None) -> None:
        super().__init__(message)
        self.witness = witness
