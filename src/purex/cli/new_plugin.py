"""Write a plugin package that installs, registers a structure and passes its own checks."""

from __future__ import annotations

import argparse
import keyword
import re
import shlex
from importlib import resources
from pathlib import Path
from string import Template

from purex import registry
from purex.cli.output import Output
from purex.errors import InputError

# A name becomes part of a package's, a module's and a class's, so it is kept short.
_LONGEST_NAME = 60

# Each template is listed with the file that it becomes.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "problem.toml": "problem.toml",
    "module.py": "$module.py",
    "test.py": "tests/test_$module.py",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the structure's name, such as beats-control")
    parser.add_argument("--folder", help="where to write the package (default: ./purex-NAME)")


def execute(options: argparse.Namespace) -> Output:
    fields = _fields(options.name)
    folder = Path(options.folder or fields["package"])
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Choose another --folder.")
    templates = resources.files("purex.cli") / "plugin_template"
    written = []
    for template, target in _FILES.items():
        text = (templates / f"{template}.in").read_text(encoding="utf-8")
        path = folder / Template(target).substitute(fields)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(fields), encoding="utf-8")
        written.append(str(path))
    steps = [
        f"cd {shlex.quote(str(folder))}",
        "pip install -e '.[testing]'",
        "purex check problem.toml",
    ]
    text = "\n  ".join([f"Wrote {folder}. Edit {fields['module']}.py, and try it:", *steps])
    return Output(text, {"name": fields["name"], "folder": str(folder), "files": written})


def _fields(given: str) -> dict[str, str]:
    """The values that fill the templates, for a name that is well formed and not taken."""
    name = given.removeprefix("purex-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"A name is up to {_LONGEST_NAME} lower-case letters, digits and single hyphens, "
            f"starting with a letter, such as beats-control; got {given!r}."
        )
    package = f"purex-{name}"
    for entry in registry.installed().entries():
        if entry.package == package or (entry.kind, entry.name) == ("structure", name):
            raise InputError(f"The name {name!r} is taken by {entry.package}. Choose another.")
    cls = name.title().replace("-", "")
    if keyword.iskeyword(cls):
        cls += "Structure"
    return {"name": name, "package": package, "module": package.replace("-", "_"), "cls": cls}
