"""The tournament that gives a block's tickets their order, against a scan."""

import numpy as np
import pytest

from purex.sampling.tournament import champion, change, new_tournament, play_all


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8, 9, 100])
def test_the_winner_is_the_first_of_the_largest(count):
    rng = np.random.default_rng(count)
    tournament = new_tournament(count)
    for _ in range(3):
        values = rng.integers(-2, 3, count).astype(float)  # So few values make many ties.
        play_all(tournament, values)
        for changed in rng.integers(count, size=200):
            assert champion(tournament) == (values.argmax(), values.max())
            values[changed] += rng.integers(-2, 3)
            change(tournament, changed, values[changed])
