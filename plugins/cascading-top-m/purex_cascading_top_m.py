"""The most attractive items, when a pull shows a list that is read until the first click."""

import bisect
import operator
from collections.abc import Sequence

import numpy as np

import purex

# An action's index must survive being stored as a float, as it is in JSON.
MOST_LISTS = 2**53


class Lists(Sequence):
    """Every ordered list of m of n items, in dictionary order. None is stored."""

    def __init__(self, n, m):
        self.n, self.m = n, m
        self._count = 1
        for place in range(m):
            self._count *= n - place
            if self._count > MOST_LISTS:
                raise purex.InputError(
                    f"There are more than 2^53 lists of {m} of {n} items, which is too many to "
                    f"number. With {n} items, m can be at most {place}."
                )

    def __len__(self):
        return self._count

    def __getitem__(self, index):
        index = range(self._count)[operator.index(index)]
        # The digits of the index say which of the items still unused comes next.
        digits = []
        for place in reversed(range(self.m)):
            index, digit = divmod(index, self.n - place)
            digits.append(digit)
        items, used = [], []
        for item in reversed(digits):
            for earlier in used:
                item += earlier <= item
            items.append(item)
            bisect.insort(used, item)
        return tuple(items)

    def index_of(self, items):
        """The index of a list."""
        index = 0
        for place, item in enumerate(items):
            digit = item - sum(earlier < item for earlier in items[:place])
            index = index * (self.n - place) + digit
        return index


class CascadingTopM(purex.TopM):
    """The m most attractive items. A pull shows a list of m, which is read until the first click.

    The question is that of `purex.TopM`. Only what a pull reveals is new: a reward of 0 for each
    item that was passed over, 1 for the one that was clicked, and None for those after it.

    Parameters
    ----------
    n_arms : int
        The number of items.
    m : int
        The length of a list, and the number of items to find.
    family : Family, optional
        It can only be `purex.Bernoulli()`, which is the default.
    epsilon : float, default 0
        A set is right if no item outside it beats a member by more than this.

    Examples
    --------
    >>> structure = CascadingTopM(4, 2)
    >>> len(structure.actions()), structure.actions()[5]
    (12, (1, 3))
    """

    independent = True

    def __init__(self, n_arms, m, family=None, *, epsilon=0.0):
        if family is not None and family != purex.Bernoulli():
            raise purex.InputError(f"Clicks are 0 or 1, so they are Bernoulli; got {family!r}.")
        super().__init__(n_arms, m, purex.Bernoulli(), epsilon=epsilon)
        self.actions()  # This refuses lists that are too many to number.

    def actions(self):
        return Lists(self.n_arms, self.m)

    def chances_seen(self, action, means):
        chances, unclicked = [], 1.0
        for item in self.actions()[action]:
            chances.append(unclicked)
            unclicked *= 1.0 - float(means[item])
        return chances

    def are_seen(self, action, rewards):
        seen, is_reading = [], True
        for reward in rewards:
            seen.append(is_reading)
            is_reading = is_reading and not reward
        return seen

    def best_action(self, gains, means):
        gains, means = np.asarray(gains, dtype=float), np.asarray(means, dtype=float)
        # Exchanging two neighbours shows that a best list is in decreasing order of gain/mean.
        ratios = np.divide(gains, means, out=np.full(self.n_arms, np.inf), where=means > 0)
        order = np.argsort(-ratios, kind="stable")
        gains, unclicked = gains[order], 1.0 - means[order]
        # worths[r][i] is the most that a list of r + 1 items gains, if it starts with order[i].
        worths = [gains]
        for length in range(1, self.m):
            best_after = np.maximum.accumulate(worths[-1][:0:-1])[::-1]
            worths.append(gains[:-length] + unclicked[:-length] * best_after)
        items, start = [], 0
        for worth in reversed(worths):
            start += int(worth[start:].argmax()) + 1
            items.append(int(order[start - 1]))
        return self.actions().index_of(items)


@purex.hookimpl
def purex_structures():
    return {"cascading-top-m": CascadingTopM}
