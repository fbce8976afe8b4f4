"""What purex itself registers. A class given as "module:Class" is imported when first used."""

from __future__ import annotations

from purex.registry.hookspecs import hookimpl


@hookimpl
def purex_structures() -> dict[str, str]:
    return {
        "best-arm": "purex.structures.best_arm:BestArm",
        "top-m": "purex.structures.top_m:TopM",
        "ranking": "purex.structures.ranking:Ranking",
        "threshold": "purex.structures.threshold:Threshold",
        "beats-control": "purex.structures.beats_control:BeatsControl",
        "linear-best-arm": "purex.structures.linear_best_arm:LinearBestArm",
        "linear-top-m": "purex.structures.linear_top_m:LinearTopM",
        "linear-threshold": "purex.structures.linear_threshold:LinearThreshold",
        "lipschitz-best-arm": "purex.structures.lipschitz_best_arm:LipschitzBestArm",
        "monotone-threshold": "purex.structures.monotone_threshold:MonotoneThreshold",
        "dueling-top-m": "purex.structures.dueling_top_m:DuelingTopM",
        "logistic-best-arm": "purex.structures.logistic_best_arm:LogisticBestArm",
        "bradley-terry": "purex.structures.bradley_terry:BradleyTerry",
        "condorcet": "purex.structures.condorcet:Condorcet",
        "pareto-set": "purex.structures.pareto_set:ParetoSet",
        "safe-best-arm": "purex.structures.safe_best_arm:SafeBestArm",
        "guarded-best-arm": "purex.structures.guarded_best_arm:GuardedBestArm",
        "cheapest-good-arm": "purex.structures.cheapest_good_arm:CheapestGoodArm",
    }


@hookimpl
def purex_families() -> dict[str, str]:
    names = ("Gaussian", "Bernoulli", "Poisson", "Exponential", "Bounded")
    return {name.lower(): f"purex.families:{name}" for name in names}


@hookimpl
def purex_sampling_rules() -> dict[str, str]:
    baselines = "purex.sampling.baselines"
    optimistic = f"{baselines}.optimistic_track_and_stop"
    return {
        "fws": "purex.sampling.fws:FWS",
        "fws-guarded": "purex.sampling.fws_guarded:GuardedFWS",
        "fws-blocks": "purex.sampling.fws_blocks:BlockFWS",
        "fws-batches": "purex.sampling.fws_batches:BatchFWS",
        "uniform": "purex.sampling.uniform:Uniform",
        "oracle": f"{baselines}.oracle:Oracle",
        "best-challenger": f"{baselines}.best_challenger:BestChallenger",
        "top-two": f"{baselines}.top_two:TopTwo",
        "track-and-stop": f"{baselines}.track_and_stop:TrackAndStop",
        "lazy-track-and-stop": f"{baselines}.lazy_track_and_stop:LazyTrackAndStop",
        "optimistic-track-and-stop": f"{optimistic}:OptimisticTrackAndStop",
        "game": f"{baselines}.game:Game",
        "mirror-ascent": f"{baselines}.mirror_ascent:MirrorAscent",
        "lingame": f"{baselines}.lingame:LinGame",
        "lingame-c": f"{baselines}.lingame_c:ConvexLinGame",
        "xy-adaptive": f"{baselines}.xy_adaptive:XYAdaptive",
        "track-and-stop-c": f"{baselines}.track_and_stop:CumulativeTrackAndStop",
        "lucb": f"{baselines}.lucb:LUCB",
        "successive-elimination": f"{baselines}.successive_elimination:SuccessiveElimination",
        "top-two-thompson": f"{baselines}.top_two_thompson:TopTwoThompson",
        "eb-tc": f"{baselines}.eb_tc:EBTC",
        "eb-tci": f"{baselines}.eb_tc:ImprovedEBTC",
        "eb-tc-epsilon": f"{baselines}.eb_tc:EpsilonEBTC",
        "lingape": f"{baselines}.lingape:LinGapE",
        "peps": f"{baselines}.peps:PEPS",
        "kim-nelson": f"{baselines}.kim_nelson:Survivors",
    }


@hookimpl
def purex_stopping_rules() -> dict[str, str]:
    return {
        "mixture": "purex.stopping.mixture:Mixture",
        "betting": "purex.stopping.betting:Betting",
        "kaufmann-koolen": "purex.stopping.kaufmann_koolen:KaufmannKoolen",
        "heuristic": "purex.stopping.heuristic:Heuristic",
        "kim-nelson": "purex.sampling.baselines.kim_nelson_race:KimNelson",
    }
