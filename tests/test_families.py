import numpy as np
import pytest
from scipy import stats

import purex


def test_divergences_match_scipy():
    x, y, counts = 0.3, 0.7, np.arange(80)
    expected = {
        purex.Gaussian(2.0): stats.norm(x, 2**0.5).expect(
            lambda r: stats.norm.logpdf(r, x, 2**0.5) - stats.norm.logpdf(r, y, 2**0.5)
        ),
        purex.Bernoulli(): stats.entropy([x, 1 - x], [y, 1 - y]),
        purex.Bounded(-1, 1): stats.entropy([1 + x, 1 - x], [1 + y, 1 - y]),
        purex.Poisson(): stats.entropy(stats.poisson.pmf(counts, x), stats.poisson.pmf(counts, y)),
        purex.Exponential(): stats.expon(scale=x).expect(
            lambda r: stats.expon.logpdf(r, scale=x) - stats.expon.logpdf(r, scale=y)
        ),
    }
    for family, value in expected.items():
        assert family.divergence(x, y) == pytest.approx(value, rel=1e-7)


def test_divergences_at_the_ends_and_at_tiny_gaps():
    found = purex.Bernoulli().divergence([0, 1, 0, 0.5, 0.5], [0, 0.5, 1, 0, 0.5 + 2**-30])
    assert found == pytest.approx([0, np.log(2), np.inf, np.inf, 2**-59], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("family", "reward"),
    [
        *[(purex.Gaussian(), bad) for bad in (np.nan, None, np.inf, "1", [1], 10**400)],
        (purex.Bernoulli(), 2),
        (purex.Bernoulli(), 0.5),
        (purex.Poisson(), -1),
        (purex.Exponential(), 0),
        (purex.Bounded(0, 5), 5.5),
    ],
)
def test_bad_rewards_name_the_arm(family, reward):
    with pytest.raises(purex.InputError, match=r"The reward .* for arm 3 is"):
        family.check_reward(reward, 3)
