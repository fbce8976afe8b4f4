"""The best path of a graph. Paths are too many to list, so the close ones are searched for."""

import graphlib
import math

import numpy as np

import purex

_SLOPES = 8  # tangents with which the search bounds a square root


class BestPath(purex.Structure):
    """The path with the largest total through a directed acyclic graph, whose edges are the arms.

    `edges` lists (from, to) pairs of nodes, named as you like. Paths run from the one node that no
    edge enters to the one that none leaves. An answer, like a piece, is a sorted tuple of edges.
    """

    def __init__(self, edges, family=None, *, minimize=False):
        self.edges, nodes = _as_graph(edges)
        super().__init__(len(self.edges), family)
        if self.family.divergence_name != "gaussian" or self.family.estimates_variance:
            raise purex.InputError(
                f"best-path needs Gaussian rewards of known variance; got {self.family!r}."
            )
        if not isinstance(minimize, bool):
            raise purex.InputError(f"minimize must be true or false; got {minimize!r}.")
        self.minimize, self._sign = minimize, -1.0 if minimize else 1.0
        self._scales = self.family.scales(self.n_arms)
        rank = {node: place for place, node in enumerate(nodes)}
        self._tails, self._heads = np.array([(rank[a], rank[b]) for a, b in self.edges]).T
        self._leaving = [np.flatnonzero(self._tails == node) for node in range(len(nodes) - 1)]

    def answer(self, mu):
        scores, best = self._sign * np.asarray(mu), {len(self._leaving): (0.0, ())}
        for node in reversed(range(len(self._leaving))):
            onward = ((edge, *best[self._heads[edge]]) for edge in self._leaving[node].tolist())
            best[node] = max((total + scores[edge], (edge, *rest)) for edge, total, rest in onward)
        return tuple(sorted(best[0][1]))

    def pieces(self, answer):
        stack = [(0, ())]
        while stack:
            node, path = stack.pop()
            if node < len(self._leaving):
                stack += [(self._heads[e], (*path, e)) for e in self._leaving[node].tolist()]
            elif (rival := tuple(sorted(path))) != answer:
                yield rival

    def constraints(self, answer, piece, lam):
        return [self._normal(answer, piece) @ lam >= 0]

    def is_correct(self, answer, mu):
        return bool(self._normal(answer, self.answer(mu)) @ mu <= 0)

    def describe(self, answer, names):
        steps = [self.edges[edge] for edge in sorted(answer, key=self._tails.__getitem__)]
        route = " → ".join(str(node) for node in (steps[0][0], *(head for _, head in steps)))
        arms = ", ".join(names[edge] for edge in answer)
        return f"the {'shortest' if self.minimize else 'best'} path is {route} ({arms})"

    def project(self, answer, piece, weights, mu):
        normal = self._normal(answer, piece)
        gap = -(normal @ mu)
        if gap <= 0:
            return mu
        give = normal * self._spreads(weights)
        return mu + give * (gap / (give @ normal))

    def pieces_within(self, answer, weights, mu, limit):
        """Branch and bound over the paths.

        A rival's value is gap²/(2·spread), and both are sums over its edges. If that is below the
        limit, then gap − t·spread < limit/(2t) for every t > 0, as tangents lie above a square
        root. For each t, a shortest-path pass tells whether a partial path can still do that.
        """
        spreads = self._spreads(weights)
        gap, spread = self._detours(answer, self._sign * mu, spreads)
        if limit < math.inf:
            spans = np.geomspace(spreads.min(), spreads.sum(), _SLOPES)
            slopes, room = np.sqrt(limit / (2 * spans)), np.sqrt(limit * spans / 2) * (1 + 1e-9)
        else:
            slopes, room = np.zeros(1), np.full(1, math.inf)
        costs = gap[:, None] - spread[:, None] * slopes
        least = np.zeros((len(self._leaving) + 1, len(slopes)))  # from each node to the end
        for node, edges in reversed(list(enumerate(self._leaving))):
            least[node] = (costs[edges] + least[self._heads[edges]]).min(axis=0)
        regrets = costs + least[self._heads] - least[self._tails]

        stack = [(0, (), room - least[0])]
        while stack:
            node, path, slack = stack.pop()
            if node < len(self._leaving):
                edges = self._leaving[node]
                left = slack - regrets[edges]
                margins = left.min(axis=1)
                for i in np.lexsort((-regrets[edges, 0], margins)):  # the likeliest goes on top
                    if margins[i] >= 0:
                        stack.append((self._heads[edges[i]], (*path, int(edges[i])), left[i]))
            elif (rival := tuple(sorted(path))) != answer:
                behind = max(gap[list(path)].sum(), 0.0)
                if behind**2 <= 2 * limit * spread[list(path)].sum() * (1 + 1e-9):
                    yield rival

    def _detours(self, answer, scores, spreads):
        """What each edge adds to a rival's gap and spread.

        Each edge of the answer that a rival leaves out is charged to the rival's edge that passes
        its tail, in topological order. So no spread is ever subtracted, and none is rounded away.
        """
        own = list(answer)
        starts = self._tails[own]
        passes = (self._tails[:, None] <= starts) & (starts < self._heads[:, None])
        gap, spread = passes @ scores[own] - scores, passes @ spreads[own] + spreads
        gap[own] = spread[own] = 0
        return gap, spread

    def _normal(self, answer, rival):
        normal = np.zeros(self.n_arms)
        normal[list(rival)] += self._sign
        normal[list(answer)] -= self._sign
        return normal

    def _spreads(self, weights):
        """The variance of each edge's estimate; vast, for an edge with no weight."""
        return 1 / (np.maximum(weights, 1e-30 * (np.max(weights) or 1.0)) * self._scales)


def _as_graph(edges):
    """The edges as pairs, and the nodes in topological order."""
    order = graphlib.TopologicalSorter()
    try:
        pairs = [(tail, head) for tail, head in edges]
        for tail, head in pairs:
            order.add(head, tail)
    except (TypeError, ValueError):
        raise purex.InputError('edges must be a list of pairs, such as [["a", "b"]].') from None
    try:
        nodes = list(order.static_order())
    except graphlib.CycleError as error:
        raise purex.InputError(f"The graph has a cycle: {error.args[1]}.") from None
    tails, heads = {tail for tail, _ in pairs}, {head for _, head in pairs}
    for ends, verb in ((tails - heads, "enters"), (heads - tails, "leaves")):
        if len(ends) != 1:
            raise purex.InputError(
                f"The graph needs exactly one node that no edge {verb}; it has "
                f"{sorted(ends, key=str)}."
            )
    if len(pairs) < len(nodes):
        raise purex.InputError("The graph has only one path, so there is nothing to find.")
    return pairs, nodes
