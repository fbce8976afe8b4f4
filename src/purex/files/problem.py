"""Problem files. They are data: names are looked up among what is already registered."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from purex import registry
from purex.arrays import Floats, as_array, as_count, brief
from purex.errors import InputError, suggestion
from purex.families import Family
from purex.files.toml import read_toml
from purex.paths import FilePath, shown
from purex.structure import Structure
from purex.structures.dueling_top_m import DuelingTopM

# Any problem may have these keys. Every other key is an argument of the structure or the family.
_COMMON_KEYS = ("structure", "family", "arms", "n_arms", "means", "theta")
# People put these in a problem file, but they are options of the commands.
_COMMAND_OPTIONS = ("delta", "seed", "budget", "sampling", "stopping", "runs", "plugin")
# Each of these arguments belongs to one built-in family, which a message can then name.
_FAMILY_OF_KEY = {
    "variances": "gaussian",
    "true_variances": "gaussian",
    "low": "bounded",
    "high": "bounded",
}


@dataclass(frozen=True, eq=False)
class Problem:
    """A structure with the names of its arms, and perhaps a true model."""

    structure: Structure
    #: The means, or θ, to simulate; None if the file gives none.
    truth: Floats | None
    #: A name for each arm; by default its index.
    arms: tuple[str, ...]
    #: For duels, the names of what is compared.
    items: tuple[str, ...] | None
    #: The keys and values of the file.
    description: dict[str, Any]
    #: What messages call the problem, such as the name of its file.
    source: str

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
        structure = _structure(description)
        arms, items = name_arms(structure, description.get("arms"))
        truth = _truth(structure, description)
    except InputError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from None
    return Problem(structure, truth, arms, items, dict(description), source or "The problem")


def is_dueling(description: Mapping[str, Any]) -> bool:
    """Whether the problem's arms are pairs of items."""
    name = _registered("structure", description.get("structure"))
    factory = registry.installed().find("structure", name).load()
    return isinstance(factory, type) and issubclass(factory, DuelingTopM)


def _registered(kind: str, name: Any) -> str:
    """The name, or the registered one that it differs from only in case and spacing."""
    if not isinstance(name, str):
        raise InputError(f"{kind} must be a name in quotation marks; got {brief(name)}.")
    known = {entry.name for entry in registry.installed().entries() if entry.kind == kind}
    usual = "-".join(name.lower().replace("_", " ").split())
    return usual if name not in known and usual in known else name


def _argument_names(kind: str, name: str) -> set[str] | None:
    """The arguments of what is registered under this name; None if it takes any."""
    parameters = registry.parameters_of(registry.installed().find(kind, name).load())
    return None if parameters is None else set(parameters)


def _structure(description: Mapping[str, Any]) -> Structure:
    """The structure that the keys describe, with its family."""
    if "structure" not in description:
        for key in description:
            if suggestion(key, ["structure"]).startswith("Did"):
                raise InputError(f"Unknown key {key!r}. Did you mean 'structure'?")
        raise InputError('A problem needs a structure, as in structure = "best-arm".')
    name = _registered("structure", description["structure"])
    takes = _argument_names("structure", name)
    arguments = {key: value for key, value in description.items() if key not in _COMMON_KEYS}
    family, family_keys = _family(description.get("family"), arguments, takes or set())
    for key in arguments:
        if takes is not None and key not in takes:
            raise InputError(_unknown_key(key, name, {*_COMMON_KEYS, *takes, *family_keys}))

    dueling = is_dueling(description)
    n_arms = _count_arms(description, dueling)
    if dueling and "n_items" not in arguments:
        if n_arms is not None:
            # This solves n_arms = n_items·(n_items − 1)/2.
            arguments["n_items"] = (1 + math.isqrt(1 + 8 * n_arms)) // 2
        elif "arms" in description:
            arguments["n_items"] = len(as_names(description["arms"]))
    if n_arms is None and takes is not None and "n_arms" in takes:
        n_arms = _count_arms_from_arguments(name, arguments, family)
    try:
        return registry.make(name, n_arms, family, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise InputError(f"{name} refused its arguments: {error}") from error


def _family(
    given: Any, arguments: dict[str, Any], structure_keys: set[str]
) -> tuple[Family | None, set[str]]:
    """The family, and the keys that it knows.

    `given` is the value of the key "family": a name, a table with a name and arguments, or None.
    Beside a name, the family's arguments are among `arguments`, and are moved out of it.
    `structure_keys` are the arguments that the structure takes.
    """
    if isinstance(given, dict):
        own = {key: value for key, value in given.items() if key != "name"}
        return _make_family(_registered("family", given.get("name")), own), set()
    if given is None and ("variances" not in arguments or "variances" in structure_keys):
        return None, {"variances"}
    name = _registered("family", "gaussian" if given is None else given)
    keys = _argument_names("family", name)
    keys = arguments.keys() - structure_keys if keys is None else keys
    for key in keys & structure_keys & arguments.keys():
        raise InputError(
            f"Both the structure and the family take {key!r}. Give the family's as "
            f'family = {{name = "{name}", {key} = ...}}.'
        )
    own = {key: arguments.pop(key) for key in list(arguments) if key in keys}
    for key in arguments.keys() - structure_keys if structure_keys else ():
        if (advice := suggestion(key, keys)).startswith("Did") and key not in _FAMILY_OF_KEY:
            raise InputError(f"Unknown key {key!r}. {advice}")
    return _make_family(name, own), keys


def _make_family(name: str, arguments: dict[str, Any]) -> Family:
    """The registered family. Whatever it raises at its arguments becomes an InputError."""
    try:
        return registry.make_family(name, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} refused its arguments: {error}") from error


def _unknown_key(key: str, structure: str, known: set[str]) -> str:
    """The message for a key that neither the structure nor the family takes."""
    if key in _COMMAND_OPTIONS:
        return f"{key!r} is not part of a problem. Give it to the command, as --{key}."
    if key in _FAMILY_OF_KEY:
        return f'{key!r} goes only with family = "{_FAMILY_OF_KEY[key]}".'
    return f"Unknown key {key!r} for {structure}. {suggestion(key, known)}"


def _count_arms(description: Mapping[str, Any], dueling: bool) -> int | None:
    """The number of arms, if "n_arms", "means" or "arms" gives it. They must agree."""
    counts = {}
    if "n_arms" in description:
        counts["n_arms"] = as_count("n_arms", description["n_arms"])
    if "means" in description:
        counts["means"] = len(as_array("means", description["means"], 1))
    if "arms" in description and not dueling:
        counts["arms"] = len(as_names(description["arms"]))
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} by {key}" for key, count in counts.items())
        raise InputError(f"The keys disagree on the number of arms: {found}.")
    return next(iter(counts.values()), None)


def _count_arms_from_arguments(
    name: str, arguments: dict[str, Any], family: Family | None
) -> int | None:
    """The number of rows of features, or of variances; None if the structure has a default."""
    if isinstance(arguments.get("features"), list):
        return len(arguments["features"])
    if hasattr(variances := getattr(family, "true_variances", None), "shape"):
        return len(as_array("variances", variances, 1))
    parameters = registry.parameters_of(registry.installed().find("structure", name).load())
    if parameters is not None and (own := parameters["n_arms"]).default is own.empty:
        raise InputError("The number of arms is not known. Give arms, means or n_arms.")
    return None


def as_names(names: Any) -> tuple[str, ...]:
    """Distinct names, none of them empty. Numbers are taken as names."""
    if hasattr(names, "tolist"):
        names = names.tolist()
    if isinstance(names, str) or not isinstance(names, Sequence) or not names:
        raise InputError(f'arms must be a list of names, such as ["a", "b"]; got {brief(names)}.')
    seen: dict[str, None] = {}
    for name in names:
        if isinstance(name, bool) or not isinstance(name, str | int | float):
            raise InputError(f"arms must be a list of names; it holds {brief(name)}.")
        if not (text := str(name).strip()):
            raise InputError("arms holds an empty name.")
        if text in seen:
            raise InputError(f"arms holds the name {text!r} twice.")
        seen[text] = None
    return tuple(seen)


def name_arms(structure: Structure, given: Any) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """The names of the arms, and of the items if the arms are duels."""
    if not isinstance(structure, DuelingTopM):
        arms = as_names(range(structure.n_arms) if given is None else given)
        if len(arms) != structure.n_arms:
            raise InputError(f"arms has {len(arms)} names for {structure.n_arms} arms.")
        return arms, None
    items = as_names(range(structure.n_items) if given is None else given)
    if len(items) != structure.n_items:
        raise InputError(
            f"For duels, arms names the {structure.n_items} items; it has {len(items)} names."
        )
    return tuple(f"{a} vs {b}" for a, b in itertools.combinations(items, 2)), items


def _truth(structure: Structure, description: Mapping[str, Any]) -> Floats | None:
    """The true model that "means" or "theta" gives, if either is there."""
    key, other = ("means", "theta") if structure.features is None else ("theta", "means")
    if other in description:
        has = "no features" if structure.features is None else "features"
        raise InputError(f"This structure has {has}, so its truth is {key}, not {other}.")
    if key not in description:
        return None
    truth = as_array(key, description[key], 1)
    if len(truth) != structure.dimension:
        raise InputError(f"{key} has {len(truth)} numbers; it needs {structure.dimension}.")
    structure.family.check_means(structure.arm_means(truth))
    return truth
