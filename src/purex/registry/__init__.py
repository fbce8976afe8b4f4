"""From names to structures, families and rules.

The base classes are imported only inside the functions that need them. They load numba, and every
plugin imports this package for `hookimpl`.
"""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from purex.errors import InputError, PluginError, blaming, suggestion
from purex.registry.discovery import Registry

if TYPE_CHECKING:
    from purex.families import Family
    from purex.sampling.base import SamplingRule
    from purex.stopping.base import StoppingRule
    from purex.structure import Structure

#: These two serve every problem, and go with any other rule, with totals and with earlier data.
GENERAL_SAMPLING = "fws-guarded"
GENERAL_STOPPING = "mixture"
_SAMPLING_WITH_LINK = "fws-batches"
# These sampling rules know the model only through its projections.
_TAKE_A_LINK = (_SAMPLING_WITH_LINK, "fws", "fws-guarded", "uniform", "oracle", "best-challenger")
# Where neither rule is named, this one and its planner are used if they need fewer samples.
_PREFERRED_STOPPING = "betting"

Made = TypeVar("Made")


@functools.cache
def installed() -> Registry:
    """The registry of this process, filled on first use."""
    return Registry()


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Register the plugin in a Python file.

    The file is run, and the names that its hooks offer can be used for the rest of the process.
    Loading the same file again does nothing.

    Parameters
    ----------
    path : str or path-like
        A file whose name ends in .py, with at least one function marked by `hookimpl`.

    Raises
    ------
    PluginError
        If the file is missing, raises an error or has no hook.

    Examples
    --------
    >>> import purex
    >>> from pathlib import Path
    >>> source = '''
    ... import purex
    ...
    ... @purex.hookimpl
    ... def purex_structures():
    ...     return {"fastest": lambda n_arms: purex.BestArm(n_arms, minimize=True)}
    ... '''
    >>> _ = Path("fastest.py").write_text(source)
    >>> purex.load_plugin("fastest.py")
    >>> purex.make("fastest", n_arms=3).answer([2.5, 1.0, 4.0])
    1
    """
    installed().load_file(path)


def make(
    name: str, /, n_arms: int | None = None, family: Any = None, **arguments: Any
) -> Structure:
    """The structure registered as `name`.

    Parameters
    ----------
    name : str
        A name that `purex list` shows. If two plugins offer it, write "package:name".
    n_arms : int, optional
        The number of arms. For a structure that works it out from other arguments, it is checked.
    family : Family, str or list, optional
        The distribution of the rewards, or its registered name, or a list with one of those for
        each arm. By default it is the structure's.
    **arguments
        The structure's other arguments.

    Returns
    -------
    Structure
        A new structure, which a store can build again from this name and these arguments.

    Raises
    ------
    InputError
        If the name is unknown, or the structure refuses the arguments.
    PluginError
        If the plugin is broken, or several offer the name.

    Examples
    --------
    >>> import purex
    >>> structure = purex.make("top-m", n_arms=4, family="bernoulli", m=2)
    >>> structure.answer([0.1, 0.7, 0.3, 0.9])
    (1, 3)
    """
    from purex.families.mixed import as_family
    from purex.structure import Structure, check_structure_type

    factory = installed().find("structure", str(name)).load()
    takes = parameters_of(factory)
    if n_arms is not None and (takes is None or "n_arms" in takes):
        arguments["n_arms"] = n_arms
    reward_family: Any = make_family(family) if isinstance(family, str) else family
    if isinstance(family, list | tuple):
        reward_family = [make_family(each) if isinstance(each, str) else each for each in family]
    if reward_family is not None and (takes is None or "family" in takes):
        arguments["family"] = reward_family
    structure = _build("structure", name, factory, arguments, Structure)
    check_structure_type(structure)
    if n_arms is not None and structure.n_arms != n_arms:
        raise InputError(f"These arguments give {name} {structure.n_arms} arms, not {n_arms}.")
    if (
        reward_family is not None
        and "family" not in arguments
        and structure.family != as_family(reward_family, structure.n_arms)
    ):
        raise InputError(f"{name} takes no family: its rewards are {structure.family!r}.")
    structure._made_from = name, arguments
    return structure


def make_family(name: str, /, **arguments: Any) -> Family:
    """The family registered as `name`."""
    from purex.families import Family

    return _build("family", name, installed().find("family", name).load(), arguments, Family)


def sampling_rule(rule: Any = None) -> SamplingRule:
    """A sampling rule, from a name, an object or None."""
    from purex.sampling.base import SamplingRule

    return _rule("sampling rule", GENERAL_SAMPLING if rule is None else rule, SamplingRule)


def stopping_rule(rule: Any = None) -> StoppingRule:
    """A stopping rule, from a name, an object or None."""
    from purex.stopping.base import StoppingRule

    return _rule("stopping rule", GENERAL_STOPPING if rule is None else rule, StoppingRule)


def rules(sampling: Any = None, stopping: Any = None) -> tuple[SamplingRule, StoppingRule]:
    """Both rules. If only one is given, the other is the one that goes with it."""
    if sampling is None:
        stopping = stopping_rule(stopping)
        return sampling_rule(stopping.default_sampling), stopping
    sampling = sampling_rule(sampling)
    stopping = stopping_rule(sampling.default_stopping if stopping is None else stopping)
    if stopping.eliminates and sampling.name != stopping.default_sampling:
        raise InputError(
            f"The stopping rule {stopping.name!r} drops arms as it goes, so it needs the sampling "
            f"rule {stopping.default_sampling!r}. Leave out the sampling rule, or use 'mixture'."
        )
    return sampling, stopping


def rules_for(
    structure: Structure, sampling: Any = None, stopping: Any = None, projector: str = "auto"
) -> tuple[SamplingRule, StoppingRule]:
    """Both rules for a run that purex plans. If neither is given, the pair that serves best."""
    from purex.structure import link_of

    if link_of(structure):
        return _rules_for_link(structure, sampling, stopping)
    if sampling is None and stopping is None:
        preferred = stopping_rule(_PREFERRED_STOPPING)
        if preferred.serves_best(structure, projector):
            stopping = preferred
    return rules(sampling, stopping)


def _rules_for_link(
    structure: Structure, sampling: Any, stopping: Any
) -> tuple[SamplingRule, StoppingRule]:
    """Both rules under a logistic link, where a projection is too dear to make in every round."""
    from purex.sampling.base import SamplingRule
    from purex.structure import defines_method

    if sampling is None and not defines_method(structure, "actions"):
        sampling = _SAMPLING_WITH_LINK
    chosen, stopping = rules(sampling, stopping)
    if stopping.needs_blocks:
        raise InputError(
            "Betting cannot take a logistic link: a piece is not convex in the means, so no bet is "
            "safe. Leave out the rules, or use the stopping rule 'mixture'."
        )
    is_compiled = type(chosen).compile is not SamplingRule.compile
    if is_compiled and chosen.name not in _TAKE_A_LINK:
        raise InputError(
            f"The sampling rule {chosen.name!r} cannot take a logistic link. Those that can are "
            f"{', '.join(map(repr, _TAKE_A_LINK))}, and any that is written in Python."
        )
    return chosen, stopping


def rules_for_items(
    sampling: Any = None, stopping: Any = None
) -> tuple[SamplingRule, StoppingRule]:
    """The one pair of rules that serves shared items. Any other is refused."""
    if sampling is None and stopping is None:
        stopping = _PREFERRED_STOPPING
    sampling, stopping = rules(sampling, stopping)
    if not (sampling.plans_blocks and stopping.needs_blocks):
        raise InputError(
            "Shared items need the stopping rule 'betting' and the sampling rule 'fws-blocks'; got "
            f"{stopping.name or stopping!r} and {sampling.name or sampling!r}. Leave out the "
            "rules, or leave out items."
        )
    return sampling, stopping


def parameters_of(factory: Callable[..., Any]) -> dict[str, inspect.Parameter] | None:
    """The arguments that a factory takes by name; None if it takes any."""
    parameters = dict(inspect.signature(factory).parameters)
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else parameters


def _rule(kind: str, rule: Any, base: type[Made]) -> Made:
    """The rule itself if it is an object, or else the one registered under that name."""
    if isinstance(rule, base):
        return rule
    if not isinstance(rule, str):
        raise InputError(f"A {kind} is a name or a purex.{base.__name__} object; got {rule!r}.")
    made: Any = _build(kind, rule, installed().find(kind, rule).load(), {}, base)
    if made.name != rule:
        made.name = rule
    return made  # type: ignore[no-any-return]


def _build(kind: str, name: str, factory: Any, arguments: dict[str, Any], base: type[Made]) -> Made:
    """Call a factory, with an error that says what is wrong with its arguments or its result."""
    takes = parameters_of(factory)
    for key in arguments:
        if takes is not None and key not in takes:
            advice = suggestion(key, takes) if takes else "It takes none."
            raise InputError(f"The {kind} {name!r} has no argument {key!r}. {advice}")
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        # Python's own words complete the sentence: "missing a required argument: 'm'".
        raise InputError(f"The {kind} {name!r} is {error}.") from None
    with blaming(f"The {kind} {name!r}, as it was being made,", InputError):
        made = factory(**arguments)
    if not isinstance(made, base):
        raise PluginError(f"The {kind} {name!r} is not a purex.{base.__name__}.")
    return made
