"""Reads Dask collections, so that each row of X stays paired with its label and weight."""

from typing import Any

import dask
import numpy as np
import pandas as pd
import scipy.sparse as sp
from dask.utils import key_split

from dualgap.problems.data.dask_rows import Chunk, ChunkFacts, DaskRows, as_array, as_block
from dualgap.problems.support.threads import using_threads

# The tasks that start a frame's shuffle: on disk, between workers, or within the graph.
_SHUFFLE_TASKS = (
    "shuffle-partition",
    "shuffle-transfer",
    "hash-join-transfer",
    "group-taskshuffle",
    "group-simpleshuffle",
)


def refuse_shuffled(name: str, collection: Any) -> None:
    """Dask shuffles afresh for each selection of columns, even within one `compute`.

    So X and y from one merged frame come out in different orders, and no check of values or of
    the index, which a merge resets, could show it.
    """
    if any(key_split(key).startswith(_SHUFFLE_TASKS) for key in collection.__dask_graph__()):
        raise ValueError(
            f"{name} comes from a Dask shuffle (as in merge, set_index or sort_values), whose order "
            "of rows differs at each computation, so rows would get the wrong labels. Persist the "
            "whole frame first, frame = frame.persist(), or write it to Parquet and read it back. "
            "Then select X, y and any weights from that."
        )


def read(X: Any, vectors: dict[str, Any]) -> tuple[DaskRows, Any, dict[str, Any]]:
    """The rows, X's index as a frame with no columns, and the vectors in memory.

    The index is fetched only if a vector has one too.
    One pass computes the lazy vectors, and finds unknown chunk sizes.
    """
    array = as_array(X)
    blocks, heights = list(array.to_delayed().ravel()), array.chunks[0]
    labelled = hasattr(X, "columns") and any(hasattr(v, "loc") for v in vectors.values())
    if labelled:  # from the same tasks, the index costs no further reading
        blocks = X.to_delayed()
    surveys = []
    if labelled or np.isnan(heights).any():
        surveys = [dask.delayed(_survey)(block, labelled) for block in blocks]
    lazy = {name: _in_parts(v) for name, v in vectors.items() if dask.is_dask_collection(v)}
    with using_threads():  # as in later passes, whose chunks must match these bit for bit
        surveys, computed = dask.compute(surveys, lazy)
    facts = [survey[0] for survey in surveys] or [None] * len(blocks)
    heights = [survey[0].height for survey in surveys] or heights
    chunks = [Chunk(*chunk) for chunk in zip(blocks, heights, facts, strict=True)]
    rows = DaskRows(chunks, array.shape[1], sp.issparse(array._meta))
    frame = pd.concat([survey[1] for survey in surveys]) if labelled else None
    return rows, frame, vectors | {name: _joined(parts) for name, parts in computed.items()}


def _survey(chunk: Any, labelled: bool) -> tuple[ChunkFacts, Any]:
    return ChunkFacts.of(as_block(chunk)), chunk.iloc[:, :0].copy() if labelled else None


def _in_parts(vector: Any) -> Any:
    return vector.to_delayed() if hasattr(vector, "index") else vector


def _joined(parts: Any) -> Any:
    return pd.concat(parts) if isinstance(parts, list) else parts
