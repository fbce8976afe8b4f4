import re
import subprocess
import sys
from pathlib import Path

import purex


def test_the_manual_lists_exactly_the_exported_names():
    page = (Path(__file__).parent.parent / "docs/api.md").read_text()
    table = page[page.index("| In `purex` |") : page.index("`purex.compiled`")]
    assert set(re.findall(r"`(\w+)`", table)) - {"purex"} == set(purex.__all__)
    assert all(callable(getattr(purex, name)) for name in purex.__all__)


def test_importing_purex_loads_no_heavy_library():
    code = "import sys, purex; print(*{'numba', 'cvxpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_dir_and_a_star_import_give_the_public_names():
    assert dir(purex) == sorted([*purex.__all__, "compiled", "testing", "__version__"])
    imported = {}
    exec("from purex import *", imported)
    assert imported.keys() - {"__builtins__"} == set(purex.__all__)
