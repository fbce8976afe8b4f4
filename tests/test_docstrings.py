"""Every public name says what it takes and what it returns, and has an example that runs.

The docstrings are numpydoc. A method is public if the manual mentions it (docs/api.md). It is
checked in the class that first defines it, since an override inherits that contract.
"""

import doctest
import inspect
import re
from pathlib import Path
from types import FunctionType

import pytest

import purex
import purex.compiled
import purex.testing
from purex import registry

DOCS = Path(__file__).parent.parent / "docs"
# These pages are for developers, so what they mention need not be public.
INTERNAL_PAGES = ("architecture.md", "internals.md")

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (purex, purex.compiled, purex.testing)
    for name in module.__all__
}


def names_in_the_manual():
    """Each word that the manual sets as code by itself, calls or defines."""
    pages = [page for page in DOCS.glob("*.md") if page.name not in INTERNAL_PAGES]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    return {*re.findall(r"`(?:\w*\.)*(\w+)[`(]", text), *re.findall(r"(?:\.|def )(\w+)\(", text)}


def public_methods():
    mentioned = names_in_the_manual()
    methods = {}
    for cls in filter(inspect.isclass, PUBLIC.values()):
        for name in mentioned & set(dir(cls)):
            owners = [owner for owner in cls.__mro__ if name in vars(owner)]
            if name.startswith("_") or not owners or not owners[-1].__module__.startswith("purex."):
                continue
            owner = owners[-1]
            if isinstance(vars(owner)[name], FunctionType | classmethod | staticmethod):
                methods[f"{owner.__name__}.{name}"] = getattr(owner, name)
    return dict(sorted(methods.items()))


METHODS = public_methods()
CALLABLES = PUBLIC | METHODS
FUNCTIONS = {name: thing for name, thing in CALLABLES.items() if not inspect.isclass(thing)}


def docstring_of(thing):
    """Its own docstring: a class does not inherit one here."""
    return inspect.cleandoc(thing.__doc__ or "")


def sections_of(thing):
    """The text under each underlined heading."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", docstring_of(thing), flags=re.MULTILINE)
    return {
        heading: text.strip("\n") for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


def described_in(section):
    """The names of the entries that have an indented description, as in "low, high : float"."""
    entries = re.findall(r"^(\S[^:\n]*).*\n +\S", section, flags=re.MULTILINE)
    return {name.strip(" *\\") for entry in entries for name in entry.split(",")}


def arguments_of(thing):
    if inspect.isclass(thing):
        if inspect.isfunction(thing.__init__):
            thing = thing.__init__
        elif not issubclass(thing, tuple):
            # It has the constructor of `object` or of a built-in exception.
            return []
    return [name for name in inspect.signature(thing).parameters if name not in ("self", "cls")]


def undocumented_arguments(thing):
    sections = sections_of(thing)
    headings = ["Parameters", "Other Parameters"]
    if inspect.isclass(thing):
        # The arguments of a result class are its attributes.
        headings.append("Attributes")
    described = {name for heading in headings for name in described_in(sections.get(heading, ""))}
    return [name for name in arguments_of(thing) if name not in described and name[0] != "_"]


def is_silent_on_its_result(function):
    returns_nothing = inspect.signature(function).return_annotation in (None, "None")
    sections = sections_of(function)
    return not (returns_nothing or sections.get("Returns") or sections.get("Yields"))


def failures_of_examples(name, thing):
    """doctest's report on the examples, run with no names defined; empty if they pass."""
    test = doctest.DocTestParser().get_doctest(
        docstring_of(thing), {"__name__": "__main__"}, name, None, None
    )
    report = []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    runner.run(test, out=report.append)
    return "".join(report)


@pytest.fixture
def clean_slate(tmp_path, monkeypatch):
    """An example may write files and load plugins, and leaves neither behind."""
    monkeypatch.chdir(tmp_path)
    registry.installed.cache_clear()
    yield
    registry.installed.cache_clear()


@pytest.mark.parametrize("name", CALLABLES)
def test_every_argument_is_documented(name):
    assert docstring_of(CALLABLES[name])
    assert undocumented_arguments(CALLABLES[name]) == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_returns(name):
    assert not is_silent_on_its_result(FUNCTIONS[name])


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example_that_runs(name, clean_slate):
    assert ">>> " in sections_of(PUBLIC[name]).get("Examples", "")
    assert failures_of_examples(name, PUBLIC[name]) == ""


@pytest.mark.parametrize("name", METHODS)
def test_any_example_of_a_method_runs(name, clean_slate):
    assert failures_of_examples(name, METHODS[name]) == ""


def test_the_methods_of_the_manual_are_found():
    assert {"Experiment.ask", "Experiment.open", "Structure.answer"} <= METHODS.keys()


def test_a_careless_docstring_is_caught():
    def add(first, second, third) -> int:
        """Add `first`, `second` and `third`.

        Parameters
        ----------
        first : int
            A number.
        second : int

        Examples
        --------
        >>> 1 + 1
        3
        """

    assert undocumented_arguments(add) == ["second", "third"]
    assert is_silent_on_its_result(add)
    assert "Expected" in failures_of_examples("add", add)
