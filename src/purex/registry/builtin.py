"""What purex itself registers. A class given as "module:Class" is imported when first used."""

from __future__ import annotations

from purex.registry.hookspecs import hookimpl


def _in(package: str, classes: dict[str, str]) -> dict[str, str]:
    """Each class is in the module that is named as it is registered."""
    return {
        name: f"purex.{package}.{name.replace('-', '_')}:{cls}" for name, cls in classes.items()
    }


@hookimpl
def purex_structures() -> dict[str, str]:
    return _in(
        "structures",
        {
            "best-arm": "BestArm",
            "top-m": "TopM",
            "ranking": "Ranking",
            "threshold": "Threshold",
            "linear-best-arm": "LinearBestArm",
            "linear-top-m": "LinearTopM",
            "linear-threshold": "LinearThreshold",
            "lipschitz-best-arm": "LipschitzBestArm",
            "monotone-threshold": "MonotoneThreshold",
            "dueling-top-m": "DuelingTopM",
        },
    )


@hookimpl
def purex_families() -> dict[str, str]:
    names = ("Gaussian", "Bernoulli", "Poisson", "Exponential", "Bounded")
    return {name.lower(): f"purex.families:{name}" for name in names}


@hookimpl
def purex_sampling_rules() -> dict[str, str]:
    rules = {
        "fws": "FWS",
        "fws-guarded": "GuardedFWS",
        "uniform": "Uniform",
        "oracle": "Oracle",
        "best-challenger": "BestChallenger",
        "top-two": "TopTwo",
        "track-and-stop": "TrackAndStop",
        "lazy-track-and-stop": "LazyTrackAndStop",
        "optimistic-track-and-stop": "OptimisticTrackAndStop",
        "game": "Game",
        "mirror-ascent": "MirrorAscent",
        "lingame": "LinGame",
        "lingame-c": "ConvexLinGame",
        "xy-adaptive": "XYAdaptive",
    }
    cumulative = "purex.sampling.track_and_stop:CumulativeTrackAndStop"
    return {**_in("sampling", rules), "track-and-stop-c": cumulative}


@hookimpl
def purex_stopping_rules() -> dict[str, str]:
    return _in(
        "stopping",
        {"mixture": "Mixture", "kaufmann-koolen": "KaufmannKoolen", "heuristic": "Heuristic"},
    )
