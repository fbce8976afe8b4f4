"""How the evidence and the allocation went, in a few moments that are spread over a run."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from purex.arrays import Ints

# A history keeps at most this many moments. When it is full, every other one is dropped.
_MOST_MOMENTS = 64


class Moment(NamedTuple):
    """The state of an experiment after so many samples."""

    samples: int
    #: As `Result.progress`; NaN if it is not known.
    progress: float
    #: The rewards of each arm so far.
    counts: Ints


def progress_of(statistic: float, threshold: float) -> float:
    """The evidence as a share of what a verdict needs, from 0 to 1."""
    if not statistic > 0.0 or not threshold < math.inf:
        return 0.0
    return 1.0 if statistic >= threshold else statistic / threshold


class History:
    """Moments at about even steps, in bounded memory however long the run."""

    def __init__(self) -> None:
        self._moments: list[Moment] = []
        self._step = 1

    def is_due(self, samples: int) -> bool:
        """Whether a moment at this many samples would be kept."""
        return samples >= self._step + (self._moments[-1].samples if self._moments else 0)

    def record(self, samples: int, progress: float, counts: Any) -> None:
        """Keep this moment, if one is due."""
        if not self.is_due(samples):
            return
        self._moments.append(Moment(samples, progress, np.round(counts).astype(np.int64)))
        if len(self._moments) >= _MOST_MOMENTS:
            self._moments = self._moments[1::2]
            self._step = max(samples // len(self._moments), 1)

    def moments(self) -> tuple[Moment, ...]:
        """The moments, oldest first."""
        return tuple(self._moments)
