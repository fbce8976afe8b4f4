"""Problem files. They are data: names are looked up among what is already registered."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from purex import registry
from purex.actions import as_costs, count_actions
from purex.arrays import Floats, as_array, as_count, brief
from purex.errors import InputError, suggestion
from purex.families import Family
from purex.files.problem_family import Grid, read_family
from purex.files.problem_keys import argument_names, registered, unknown_key
from purex.files.toml import read_toml
from purex.paths import FilePath, shown
from purex.structure import DUELS, JOINS, OBJECTIVES, Structure, count_items, layout_of

# Any problem may have these keys. Every other key is an argument of the structure or the family.
_COMMON_KEYS = ("structure", "family", "arms", "n_arms", "means", "theta")
# It may have these too, unless its structure takes an argument of the same name.
_YIELDING_KEYS = ("costs", "objectives")


@dataclass(frozen=True, eq=False)
class Problem:
    """A structure with the names of its arms, and perhaps a true model."""

    structure: Structure
    #: The means, or θ, to simulate; None if the file gives none.
    truth: Floats | None
    #: A name for each arm; by default its index.
    arms: tuple[str, ...]
    #: The names of the items, if the structure has an `arm_layout`.
    items: tuple[str, ...] | None
    #: The keys and values of the file.
    description: dict[str, Any]
    #: What messages call the problem, such as the name of its file.
    source: str
    #: The cost of each action; None if the file gives none.
    costs: Floats | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """What to give an experiment as `arms`, so that it names the arms and items as here."""
        return self.items if self.items and has_duels(self.structure) else self.arms

    def require_truth(self) -> Floats:
        """The true model, or an error that says which key would give it."""
        if self.truth is None:
            key = "means" if self.structure.features is None else "theta"
            raise InputError(f"{self.source} needs {key} = [...], the truth to assume.")
        return self.truth


def read_problem(path: FilePath) -> Problem:
    """The problem in a TOML file."""
    return build_problem(read_toml(path), shown(path))


def build_problem(description: Mapping[str, Any], source: str = "") -> Problem:
    """The problem with these keys. Errors begin with `source`."""
    try:
        name = _structure_name(description)
        takes = argument_names("structure", name)
        own_keys = [
            *_COMMON_KEYS,
            *(k for k in _YIELDING_KEYS if takes is not None and k not in takes),
        ]
        own = {key: value for key, value in description.items() if key in own_keys}
        arguments = {key: value for key, value in description.items() if key not in own_keys}
        structure = _structure(name, own, arguments)
        arms, items = name_arms(structure, own.get("arms"), own.get("objectives"))
        truth = _truth(structure, own)
        costs = as_costs(own["costs"], count_actions(structure)) if "costs" in own else None
    except InputError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from None
    return Problem(structure, truth, arms, items, dict(description), source or "The problem", costs)


def is_dueling(description: Mapping[str, Any]) -> bool:
    """Whether the problem's arms are pairs of items."""
    return has_duels(_factory(registered("structure", description.get("structure"))))


def has_duels(structure: object) -> bool:
    """Whether the arms of a structure, or of what makes one, are pairs of items."""
    return layout_of(structure) == DUELS


def _factory(name: str) -> Any:
    return registry.installed().find("structure", name).load()


def _structure_name(description: Mapping[str, Any]) -> str:
    if "structure" not in description:
        for key in description:
            if suggestion(key, ["structure"]).startswith("Did"):
                raise InputError(f"Unknown key {key!r}. Did you mean 'structure'?")
        raise InputError('A problem needs a structure, as in structure = "best-arm".')
    return registered("structure", description["structure"])


def _structure(name: str, own: Mapping[str, Any], arguments: dict[str, Any]) -> Structure:
    """The structure with its family, from the problem's own keys and all the others."""
    factory = _factory(name)
    takes = argument_names("structure", name)
    grid = _grid(factory, own, arguments, takes)
    family, family_keys = read_family(own.get("family"), arguments, takes or set(), grid)
    has_items = layout_of(factory) is not None
    for key in arguments:
        if takes is not None and key not in takes:
            if key == "items" and has_items:
                raise InputError("Give the names of the items as arms = [...].")
            known = {*_COMMON_KEYS, *_YIELDING_KEYS, *takes, *family_keys}
            raise InputError(unknown_key(key, name, known))

    if isinstance(arguments.get("control"), str) and _has_a_control(factory):
        arguments["control"] = _index_of_control(arguments["control"], own)

    n_arms = _count_arms(own, has_items)
    if has_duels(factory):
        sizes = {"n_items": _count_duellists(own, n_arms)}
    else:
        sizes = dict(zip(("n_items", "n_objectives"), grid or (), strict=False))
        n_arms = math.prod(grid) if grid and n_arms is None else n_arms
    for key, size in sizes.items():
        if size is not None and (has_items if takes is None else key in takes):
            arguments.setdefault(key, size)
    if n_arms is None and takes is not None and "n_arms" in takes:
        n_arms = _count_arms_from_arguments(name, arguments, family)
    try:
        return registry.make(name, n_arms, family, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise InputError(f"{name} refused its arguments: {error}") from error


def _has_a_control(factory: Any) -> bool:
    """Whether a structure's argument `control` is an index, as its default shows."""
    parameters = registry.parameters_of(factory) or {}
    return "control" in parameters and isinstance(parameters["control"].default, int)


def _index_of_control(name: str, own: Mapping[str, Any]) -> int:
    if "arms" not in own:
        raise InputError(f"control = {name!r} is a name, so the problem needs arms = [...].")
    names = as_names(own["arms"])
    if name not in names:
        raise InputError(f"The control {name!r} is not among the arms. {suggestion(name, names)}")
    return names.index(name)


def _grid(
    factory: Any, own: Mapping[str, Any], arguments: Mapping[str, Any], takes: set[str] | None
) -> Grid | None:
    """The numbers of items and of objectives, if the arms are those and the keys give both."""
    has_objectives = layout_of(factory) == OBJECTIVES
    items, objectives = {}, {}
    if "means" in own and (means := as_array("means", own["means"], 1, 2)).ndim == 2:
        # A structure need not declare its layout. Rows suit one that takes items or has actions.
        takes_items = not {"n_items", "n_objectives"}.isdisjoint(takes or ())
        has_actions = getattr(factory, "actions", None) is not Structure.actions
        if has_duels(factory) or not (has_objectives or takes_items or has_actions):
            raise InputError(f"means must be a list of numbers; got {brief(own['means'])}.")
        items["means"], objectives["means"] = means.shape
    elif not has_objectives:
        return None
    for counts, key in ((items, "n_items"), (objectives, "n_objectives")):
        if key in arguments:
            counts[key] = as_count(key, arguments[key])
    if "objectives" in own:
        objectives["objectives"] = len(as_names(own["objectives"], "objectives"))
    fixed = getattr(factory, "objective_names", ())
    if has_objectives and fixed:
        objectives["the structure"] = len(fixed)
    n_items, n_objectives = _agreed("items", items), _agreed("objectives", objectives)
    n_arms = _count_arms(own, True)
    if n_items is None and n_arms and n_objectives:
        n_items = max(n_arms // n_objectives, 1)
    elif n_items is None and "arms" in own:
        n_items = len(as_names(own["arms"]))
    if n_objectives is None and n_arms and n_items:
        n_objectives = max(n_arms // n_items, 1)
    return (n_items, n_objectives) if n_items and n_objectives else None


def _count_duellists(own: Mapping[str, Any], n_arms: int | None) -> int | None:
    """The number of items in duels, if the keys give it."""
    if n_arms is not None:
        # This solves n_arms = n_items·(n_items − 1)/2.
        return (1 + math.isqrt(1 + 8 * n_arms)) // 2
    if "arms" in own:
        return len(as_names(own["arms"]))
    return len(as_array("theta", own["theta"], 1)) if "theta" in own else None


def _count_arms(own: Mapping[str, Any], has_items: bool) -> int | None:
    """The number of arms, if "n_arms", "means" or "arms" gives it."""
    counts = {}
    if "n_arms" in own:
        counts["n_arms"] = as_count("n_arms", own["n_arms"])
    if "means" in own:
        counts["means"] = as_array("means", own["means"], 1, 2).size
    if "arms" in own and not has_items:
        counts["arms"] = len(as_names(own["arms"]))
    return _agreed("arms", counts)


def _agreed(what: str, counts: Mapping[str, int]) -> int | None:
    """The number that these keys all give; None if there are no keys."""
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} by {key}" for key, count in counts.items())
        raise InputError(f"The keys disagree on the number of {what}: {found}.")
    return next(iter(counts.values()), None)


def _count_arms_from_arguments(
    name: str, arguments: dict[str, Any], family: Family | list[Family] | None
) -> int | None:
    """The number of rows of features, families or variances; None if the structure has one."""
    if isinstance(arguments.get("features"), list):
        return len(arguments["features"])
    if isinstance(family, list):
        return len(family)
    if hasattr(variances := getattr(family, "true_variances", None), "shape"):
        return len(as_array("variances", variances, 1))
    parameters = registry.parameters_of(_factory(name))
    if parameters is not None and (own := parameters["n_arms"]).default is own.empty:
        raise InputError("The number of arms is not known. Give arms, means or n_arms.")
    return None


def as_names(names: Any, key: str = "arms") -> tuple[str, ...]:
    """Distinct names, none of them empty. Numbers are taken as names."""
    if hasattr(names, "tolist"):
        names = names.tolist()
    if isinstance(names, str) or not isinstance(names, Sequence) or not names:
        raise InputError(f'{key} must be a list of names, such as ["a", "b"]; got {brief(names)}.')
    seen: dict[str, None] = {}
    for name in names:
        if isinstance(name, bool) or not isinstance(name, str | int | float):
            raise InputError(f"{key} must be a list of names; it holds {brief(name)}.")
        if not (text := str(name).strip()):
            raise InputError(f"{key} holds an empty name.")
        if text in seen:
            raise InputError(f"{key} holds the name {text!r} twice.")
        seen[text] = None
    return tuple(seen)


def name_arms(
    structure: Structure, given: Any, objectives: Any = None
) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """The names of the arms, and of the items if the structure has any.

    `given` names the items if there are any, and otherwise the arms. Where items have objectives,
    it may name either.
    """
    if layout_of(structure) == OBJECTIVES:
        return _name_objectives(structure, given, objectives)
    if objectives is not None:
        raise InputError(f"The arms of {type(structure).__name__} have no objectives to name.")
    if not has_duels(structure):
        arms = as_names(range(structure.n_arms) if given is None else given)
        if len(arms) != structure.n_arms:
            raise InputError(f"arms has {len(arms)} names for {structure.n_arms} arms.")
        return arms, None
    n_items = count_items(structure)
    items = as_names(range(n_items) if given is None else given)
    if len(items) != n_items:
        raise InputError(f"For duels, arms names the {n_items} items; it has {len(items)} names.")
    return tuple(map(JOINS[DUELS].join, itertools.combinations(items, 2))), items


def _name_objectives(
    structure: Structure, given: Any, objectives: Any
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the arms, each as "item: objective" unless they are given, and of the items."""
    join = JOINS[OBJECTIVES]
    n_items = count_items(structure)
    d = structure.n_arms // n_items
    names = as_names([f"item {item}" for item in range(n_items)] if given is None else given)
    # With one objective there are as many arms as items, so only the names tell which they are.
    are_of_arms = len(names) == structure.n_arms and (d > 1 or all(join in name for name in names))
    if are_of_arms and objectives is None:
        return names, tuple(structure.item_names(names))
    if len(names) != n_items:
        raise InputError(f"arms names the {n_items} items; it has {len(names)} names.")
    default = structure.objective_names or [f"objective {c}" for c in range(d)]
    objectives = as_names(default if objectives is None else objectives, "objectives")
    if len(objectives) != d:
        raise InputError(f"objectives has {len(objectives)} names for {d} objectives.")
    if any(join in name for name in objectives):
        raise InputError(f"The name of an objective cannot hold {join!r}, which follows an item's.")
    return tuple(map(join.join, itertools.product(names, objectives))), names


def _truth(structure: Structure, description: Mapping[str, Any]) -> Floats | None:
    """The true model that "means" or "theta" gives, if either is there."""
    key, other = ("means", "theta") if structure.features is None else ("theta", "means")
    if other in description:
        has = "no features" if structure.features is None else "features"
        raise InputError(f"This structure has {has}, so its truth is {key}, not {other}.")
    if key not in description:
        return None
    truth = as_array(key, description[key], *((1, 2) if key == "means" else (1,))).ravel()
    if len(truth) != structure.dimension:
        raise InputError(f"{key} has {len(truth)} numbers; it needs {structure.dimension}.")
    structure.family.check_means(structure.arm_means(truth))
    return truth
