"""The reason why a model is not ours to solve."""

import re
import textwrap
from typing import Any

_LONGEST_TERM = 240  # characters
_LARGEST_SHOWN = 4  # a constant with more entries is shown by its shape


class NotRecognised(ValueError):
    """Says what could not be read, and shows the term."""

    def __init__(self, reason: str, *nodes: Any) -> None:
        super().__init__(f"{reason}: {'; '.join(map(shown, nodes))}" if nodes else f"{reason}.")


def shown(node: Any) -> str:
    text = str(node)
    for constant in node.constants()[:_LONGEST_TERM]:
        if constant.size > _LARGEST_SHOWN:
            text = text.replace(str(constant), f"[{'x'.join(map(str, constant.shape))}]")
    text = re.sub(r"\[(\w+, ){5,}\w+\]", "[...]", text)  # a long index
    return textwrap.shorten(text, _LONGEST_TERM, placeholder=" ...")
