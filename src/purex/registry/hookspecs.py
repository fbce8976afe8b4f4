"""The hooks that a plugin may implement. Each returns a dictionary from names to classes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("purex")
hookimpl = pluggy.HookimplMarker("purex")


@hookspec
def purex_structures() -> Mapping[str, Any] | None:
    """Subclasses of `purex.Structure`."""


@hookspec
def purex_families() -> Mapping[str, Any] | None:
    """Subclasses of `purex.Family`."""


@hookspec
def purex_sampling_rules() -> Mapping[str, Any] | None:
    """Subclasses of `purex.SamplingRule`."""


@hookspec
def purex_stopping_rules() -> Mapping[str, Any] | None:
    """Subclasses of `purex.StoppingRule`."""
