"""Methods that turn a problem into one that other methods take."""

from collections.abc import Sequence
from functools import partial

from dualgap.solvers.core.run import Method
from dualgap.solvers.reductions import low_rank, norm_search, rescaling


def methods(inner_methods: Sequence[Method]) -> list[Method]:
    """The reductions, each of which hands its problem to `inner_methods`."""
    modules = {"rescale": rescaling, "norm-search": norm_search, "factor": low_rank}
    return [
        Method(
            name,
            partial(module.solve, inner_methods),
            partial(module.supports, inner_methods),
            partial(module.cost, inner_methods),
        )
        for name, module in modules.items()
    ]
