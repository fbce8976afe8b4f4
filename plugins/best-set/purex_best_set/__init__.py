"""The set of arms with the largest total: from a list of sets, or among the paths of a graph."""

import purex
from purex_best_set.paths import BestPath
from purex_best_set.sets import BestSet

__all__ = ["BestPath", "BestSet"]


@purex.hookimpl
def purex_structures():
    return {"best-set": BestSet, "best-path": BestPath}
