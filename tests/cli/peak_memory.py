"""The peak memory of `purex analyze --by`, on Linux.

The tests use it on small files. To measure: `python tests/cli/peak_memory.py 10000 100000`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

# The command sets the collector's pace only in a process of its own.
PROGRAM = """
import re, sys
from purex.cli.main import main
assert main() == 0
print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1], file=sys.stderr)
"""


def counts(n_tests):
    yield "test,arm,trials,successes\n"
    for test in range(n_tests):
        yield f"t{test},a,500,{test % 50}\nt{test},b,500,60\n"


def log(n_tests):
    """Ten rewards for each test, with the tests interleaved as they are in a real log."""
    yield "test,arm,reward\n"
    for turn in range(10):
        for test in range(n_tests):
            yield f"t{test},{'ab'[turn % 2]},{test >> turn & 1}\n"


def kilobytes(folder, lines, *flags):
    with open(Path(folder, "many.csv"), "w") as file:
        file.writelines(lines)
    command = [sys.executable, "-c", PROGRAM, "analyze", "many.csv", "--by", "test", *flags]
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return int(done.stderr.split()[-1])


if __name__ == "__main__":
    for n_tests in map(int, sys.argv[1:]):
        for layout, flags in ((counts, ["--json", "--report", "many.html"]), (log, [])):
            with tempfile.TemporaryDirectory() as folder:
                peak = kilobytes(folder, layout(n_tests), *flags) * 1024 / 1e6
            print(f"{n_tests:,} tests, {layout.__name__} {' '.join(flags)}: {peak:.0f} MB")
