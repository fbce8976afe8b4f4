"""The inputs of a projection, and the elementary moves from which a projector builds its reply."""

from purex.projection.workspace.features import half_space, list_arms
from purex.projection.workspace.reply import (
    Projection,
    clear,
    has_features,
    has_link,
    has_unseen_directions,
    move,
    new_projection,
)
from purex.projection.workspace.swapping import swap

__all__ = [
    "Projection",
    "clear",
    "half_space",
    "has_features",
    "has_link",
    "has_unseen_directions",
    "list_arms",
    "move",
    "new_projection",
    "swap",
]
