"""What the steps of `warm_newton.py` need when the divergence is not quadratic.

The cost is then Σ w_k·d(μ_k, λ_k), for any mix of Bernoulli, Poisson and Gaussian arms, and `root`
is diagonal. The divergence is infinite at an end of the range, which keeps λ_k inside, unless μ_k
is at that end. Such an arm is *pinned* there until the constraints pull harder than it resists.

Nothing here bears on soundness, because `warm_certificate.py` verifies the result.
"""

from __future__ import annotations

from purex.families.divergence import derivatives, is_count
from purex.native.kernels import inline, kernel
from purex.projection.constraints.warm_cone import WarmCone

# A Poisson mean of zero costs linearly, so it is lent this fraction of a typical arm's curvature.
# That shortens the steps a little, and does not change where they end.
_LENT_CURVATURE = 1e-7
# A pin is a spring so stiff that the arm's step is nothing. Its sign still says where the arm would
# go, and the equations still have a solution if a block holds only pinned arms.
_PINNED_CURVATURE = 1e50
# A step takes a mean at most this fraction of the way to an end where its divergence is infinite.
_TOWARD_THE_END = 0.9


@inline
def inward(cone: WarmCone, arm: int) -> float:
    """The direction in which an arm can leave the end of its range; zero if μ is at neither end."""
    p = cone.p
    if p.mu[arm] <= p.model.lows[arm]:
        return 1.0
    return -1.0 if p.mu[arm] >= p.model.highs[arm] else 0.0


@kernel
def start_in_range(cone: WarmCone) -> None:
    """Choose the first point, and put in `root` the inverse of the cost's curvature there.

    An arm that the last solution left at its mean starts at its new mean.
    """
    p = cone.p
    family = p.model
    largest_count = 0.0
    for arm in range(len(p.mu)):
        lam = cone.origin[arm] + cone.point[arm]
        stays = not (cone.moved[arm] and family.lows[arm] < lam < family.highs[arm])
        if stays:
            lam = p.mu[arm]
            cone.point[arm] = lam - cone.origin[arm]
        cone.pinned[arm] = stays and inward(cone, arm) != 0.0
        cone.lam[arm] = lam
        if is_count(family, arm):
            largest_count = max(largest_count, lam, p.mu[arm])
    for arm in range(len(p.mu)):
        curvature = derivatives(family, arm, p.mu[arm], cone.lam[arm])[1]
        if curvature == 0.0:
            curvature = family.scale[arm] / (largest_count or 1.0)
        cone.root[arm, arm] = 1.0 / (cone.weights[arm] * curvature)


@kernel
def expand(cone: WarmCone) -> None:
    """Set `lam`, and the cost's slope and curvature in each coordinate of z, at `v`."""
    p = cone.p
    for arm in range(len(p.mu)):
        root = cone.root[arm, arm]
        cone.lam[arm] = p.mu[arm] + root * cone.v[arm]
        slope, curvature = derivatives(p.model, arm, p.mu[arm], cone.lam[arm])
        cone.slope[arm] = cone.weights[arm] * root * slope
        cone.bend[arm] = cone.weights[arm] * root * root * curvature or _LENT_CURVATURE


@inline
def curvature_for_step(cone: WarmCone, arm: int) -> float:
    """The curvature that the Newton equations give an arm."""
    return _PINNED_CURVATURE if cone.pinned[arm] else float(cone.bend[arm])


@kernel
def repin(cone: WarmCone) -> bool:
    """Of the arms at an end, pin just those that `step` would take out. True if any changed."""
    has_changed = False
    for arm in range(len(cone.lam)):
        if cone.v[arm] == 0.0 and inward(cone, arm) * cone.step[arm] != 0.0:
            leaves = inward(cone, arm) * cone.step[arm] < 0.0
            has_changed = has_changed or leaves != (cone.pinned[arm] != 0)
            cone.pinned[arm] = leaves
    return has_changed


@kernel
def step_within_range(cone: WarmCone) -> None:
    """Move `v` by as much of `step` as the ranges allow. An arm back at its end is pinned."""
    p = cone.p
    fraction = 1.0
    landing = -1
    for arm in range(len(p.mu)):
        step = cone.step[arm]
        returns = inward(cone, arm) * step < 0.0
        if cone.pinned[arm] or step == 0.0:
            cone.step[arm] = 0.0
            continue
        if returns:
            most = -cone.v[arm] / step
        else:
            end = p.model.lows[arm] if step < 0.0 else p.model.highs[arm]
            most = _TOWARD_THE_END * (end - cone.lam[arm]) / (cone.root[arm, arm] * step)
        if most < fraction:
            fraction = most
            landing = arm if returns else -1
    for k in range(len(cone.v)):
        cone.v[k] += fraction * cone.step[k]
    if landing >= 0:
        cone.v[landing] = 0.0
        cone.pinned[landing] = 1
