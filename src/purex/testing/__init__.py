"""Property checks that tell whether a structure is right, from its hooks alone."""

import importlib.util

from purex.errors import PluginError

if importlib.util.find_spec("hypothesis") is None:
    raise PluginError("The checks need hypothesis: pip install 'purex-bandits[testing]'.")

from purex.testing.runner import (
    CheckFailed,
    CheckResult,
    check_structure,
    parametrize_with_checks,
    run_checks,
)
from purex.testing.strategies import allocations, boundary_models, estimates, models

__all__ = [
    "CheckFailed",
    "CheckResult",
    "allocations",
    "boundary_models",
    "check_structure",
    "estimates",
    "models",
    "parametrize_with_checks",
    "run_checks",
]
