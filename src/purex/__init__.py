"""Answer a question about unknown means, with error probability at most δ, from few samples.

Only the names listed here, and those of `purex.compiled` and `purex.testing`, are public.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from purex.bound import LowerBound as LowerBound
    from purex.bound import lower_bound as lower_bound
    from purex.engine.result import Result as Result
    from purex.errors import InputError as InputError
    from purex.errors import PluginError as PluginError
    from purex.errors import PurexError as PurexError
    from purex.errors import SolverError as SolverError
    from purex.errors import StoreError as StoreError
    from purex.errors import StructureError as StructureError
    from purex.families import Bernoulli as Bernoulli
    from purex.families import Bounded as Bounded
    from purex.families import Exponential as Exponential
    from purex.families import Family as Family
    from purex.families import Gaussian as Gaussian
    from purex.families import Poisson as Poisson
    from purex.forecasting import Forecast as Forecast
    from purex.forecasting import forecast as forecast
    from purex.live.experiment import Experiment as Experiment
    from purex.live.run import run as run
    from purex.registry import load_plugin as load_plugin
    from purex.registry import make as make
    from purex.registry.hookspecs import hookimpl as hookimpl
    from purex.report.comparison import Comparison as Comparison
    from purex.report.comparison import compare as compare
    from purex.sampling.base import SamplingRule as SamplingRule
    from purex.sampling.baselines.lingame_c import ConvexLinGame as ConvexLinGame
    from purex.sampling.baselines.mirror_ascent import MirrorAscent as MirrorAscent
    from purex.sampling.baselines.track_and_stop import TrackAndStop as TrackAndStop
    from purex.sampling.baselines.xy_adaptive import XYAdaptive as XYAdaptive
    from purex.sampling.fws import FWS as FWS
    from purex.sampling.fws_guarded import GuardedFWS as GuardedFWS
    from purex.sampling.plain import Round as Round
    from purex.simulation.simulate import Simulation as Simulation
    from purex.simulation.simulate import simulate as simulate
    from purex.stopping.base import StoppingRule as StoppingRule
    from purex.storage.tickets import Ticket as Ticket
    from purex.structure import Structure as Structure
    from purex.structures.best_arm import BestArm as BestArm
    from purex.structures.dueling_top_m import DuelingTopM as DuelingTopM
    from purex.structures.linear_best_arm import LinearBestArm as LinearBestArm
    from purex.structures.linear_threshold import LinearThreshold as LinearThreshold
    from purex.structures.linear_top_m import LinearTopM as LinearTopM
    from purex.structures.lipschitz_best_arm import LipschitzBestArm as LipschitzBestArm
    from purex.structures.monotone_threshold import MonotoneThreshold as MonotoneThreshold
    from purex.structures.ranking import Ranking as Ranking
    from purex.structures.threshold import Threshold as Threshold
    from purex.structures.top_m import TopM as TopM

__version__ = "0.1.0"

# Names are imported on first use, so that `purex --help` does not wait for numba or cvxpy.
_EXPORTS = {
    "bound": ["LowerBound", "lower_bound"],
    "engine.result": ["Result"],
    "simulation.simulate": ["Simulation", "simulate"],
    "errors": [
        "InputError",
        "PluginError",
        "PurexError",
        "SolverError",
        "StoreError",
        "StructureError",
    ],
    "families": ["Bernoulli", "Bounded", "Exponential", "Family", "Gaussian", "Poisson"],
    "forecasting": ["Forecast", "forecast"],
    "storage.tickets": ["Ticket"],
    "live.experiment": ["Experiment"],
    "live.run": ["run"],
    "registry": ["load_plugin", "make"],
    "registry.hookspecs": ["hookimpl"],
    "report.comparison": ["Comparison", "compare"],
    "sampling.base": ["SamplingRule"],
    "sampling.fws": ["FWS"],
    "sampling.fws_guarded": ["GuardedFWS"],
    "sampling.baselines.lingame_c": ["ConvexLinGame"],
    "sampling.baselines.mirror_ascent": ["MirrorAscent"],
    "sampling.plain": ["Round"],
    "sampling.baselines.track_and_stop": ["TrackAndStop"],
    "sampling.baselines.xy_adaptive": ["XYAdaptive"],
    "stopping.base": ["StoppingRule"],
    "structure": ["Structure"],
    "structures.best_arm": ["BestArm"],
    "structures.dueling_top_m": ["DuelingTopM"],
    "structures.linear_best_arm": ["LinearBestArm"],
    "structures.linear_threshold": ["LinearThreshold"],
    "structures.linear_top_m": ["LinearTopM"],
    "structures.lipschitz_best_arm": ["LipschitzBestArm"],
    "structures.monotone_threshold": ["MonotoneThreshold"],
    "structures.ranking": ["Ranking"],
    "structures.threshold": ["Threshold"],
    "structures.top_m": ["TopM"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_MODULES = ("compiled", "testing")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"purex.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'purex' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"purex.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
