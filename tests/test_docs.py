"""The manual's examples run, and its references are complete. CONTRIBUTING.md has the rules."""

import contextlib
import doctest
import inspect
import io
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import purex
from purex import registry
from purex.cli.main import main
from purex.registry.discovery import KINDS
from purex.testing.checks import CHECKS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("plugins/*/*.md"))]
_FENCE = re.compile(
    r"^(?P<skip><!-- not run -->\n+)?```(?P<language>\w*)(?: title=\"(?P<title>[^\"]+)\")?.*\n"
    r"(?P<code>(?s:.*?))^```",
    re.MULTILINE,
)


def blocks(page):
    return [b for b in _FENCE.finditer(page.read_text(encoding="utf-8")) if not b["skip"]]


def run_session(session):
    """Run each command of a console block, and compare its output with the lines under it."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        program, *arguments = shlex.split(command)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if program == "python":
                runpy.run_path(*arguments, run_name="__main__")
            else:
                assert (program, main(arguments)) == ("purex", 0)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed.getvalue(), flags), (
            f"`{command}` now prints:\n{printed.getvalue()}"
        )


def run_page(page):
    """Run a page's blocks in the current folder. The Python ones share one namespace."""
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if block["title"]:
            Path(block["title"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block["title"]).write_text(block["code"], encoding="utf-8")
        elif block["language"] == "console":
            run_session(block["code"])
        elif block["language"] == "python":
            above = "\n" * block.string.count("\n", 0, block.start("code"))  # for true line numbers
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(above + block["code"], str(page), "exec"), namespace)
            lines = iter(printed.getvalue().splitlines())
            for promised in re.findall(r"# prints: (.*)", block["code"]):
                assert promised.strip() in map(str.strip, lines), printed.getvalue()


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    yield tmp_path
    registry.installed.cache_clear()
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block["language"] == "python" for block in blocks(page))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_the_examples_run(page, empty_folder):
    if page.parent.parent.name == "plugins":
        pytest.importorskip(f"purex_{page.parent.name.replace('-', '_')}")
    run_page(page)


@pytest.mark.parametrize(
    ("code", "error"), [("print(1)  # prints: 2", AssertionError), ("1 / 0", ZeroDivisionError)]
)
def test_a_wrong_example_fails(code, error, empty_folder):
    page = empty_folder / "page.md"
    page.write_text(f"<!-- not run -->\n```python\nundefined\n```\n\n```python\n{code}\n```\n")
    with pytest.raises(error):
        run_page(page)


def test_wrong_output_in_a_session_fails(empty_folder):
    Path("count.py").write_text("print(1, 2, 3)")
    run_session("$ python count.py\n1 ... 3\n")
    with pytest.raises(AssertionError, match="now prints"):
        run_session("$ python count.py\n1 2 3\n$ python count.py\n1 ... 4\n")


def prose_of(page):
    return _FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in (*PAGES, ROOT / "CONTRIBUTING.md"):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_hook_is_in_the_reference():
    text = (ROOT / "docs" / "hooks.md").read_text(encoding="utf-8")
    for name, member in vars(purex.Structure).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            arguments = ", ".join(list(inspect.signature(member).parameters)[1:])
            assert f"`{name}({arguments})`" in text
        elif not name.startswith("_"):
            assert f"`{name}`" in text
    hookspecs = [name for name in vars(registry.hookspecs) if name.startswith("purex_")]
    assert sorted(hookspecs) == sorted(KINDS.values())
    fields = inspect.signature(purex.compiled.ClosedForm).parameters
    for name in (*hookspecs, *purex.compiled.__all__, *fields):
        assert re.search(f"`@?{name}[`(]", text), name


def test_every_check_is_in_the_reference():
    text = (ROOT / "docs" / "checks.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([a-z_]+)`( †)? \| [A-Z`γ]", text, re.MULTILINE))
    assert {name: bool(rows[name]) for name in CHECKS} == {
        name: not check.soundness for name, check in CHECKS.items()
    }
    assert all(f"`{name}" in text for name in purex.testing.__all__)


def test_the_first_plugin_is_short():
    page = ROOT / "docs" / "write-a-structure.md"
    first = next(block for block in blocks(page) if block["language"] == "python")
    assert "purex_structures" in first["code"] and len(first["code"].splitlines()) <= 25
