"""The hooks that a plugin may implement. Each returns a dictionary from names to classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

import pluggy

#: This names the project to pluggy, and the group of entry points in which plugins are found.
PROJECT = "purex"

Function = TypeVar("Function", bound=Callable[..., object])

hookspec = pluggy.HookspecMarker(PROJECT)
_mark_as_implementation = pluggy.HookimplMarker(PROJECT)


@overload
def hookimpl(function: Function, **options: Any) -> Function: ...
@overload
def hookimpl(function: None = None, **options: Any) -> Callable[[Function], Function]: ...
def hookimpl(function: Any = None, **options: Any) -> Any:
    """Mark a function of a plugin as one of the hooks through which it registers classes.

    Parameters
    ----------
    function : callable
        A function without arguments, named `purex_structures`, `purex_families`,
        `purex_sampling_rules` or `purex_stopping_rules`. It returns a dictionary from names to
        classes. A class may be given as "module:Class", to be imported when it is first used.
    **options
        The options of `pluggy.HookimplMarker`, such as `specname`.

    Returns
    -------
    callable
        The same function; or, if only options are given, a decorator.

    Examples
    --------
    >>> import purex
    >>> class Cheapest(purex.BestArm):
    ...     def __init__(self, n_arms):
    ...         super().__init__(n_arms, minimize=True)
    >>> @purex.hookimpl
    ... def purex_structures():
    ...     return {"cheapest": Cheapest}

    The name is registered once this module is installed as a plugin, or given to `load_plugin`.
    """
    return _mark_as_implementation(function, **options)


# A marker of pluggy's own has this attribute, and programs may read it.
hookimpl.project_name = _mark_as_implementation.project_name  # type: ignore[attr-defined]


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
