"""Wall seconds from the shell: help, a first run that compiles, and a warm run."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def seconds(cache, *arguments):
    start, command = time.perf_counter(), [sys.executable, "-m", "purex", *map(str, arguments)]
    subprocess.run(
        command, env=os.environ | {"PUREX_CACHE_DIR": cache}, check=True, capture_output=True
    )
    return time.perf_counter() - start


print("| Command | First | Warm (median of 5) |\n|---|---|---|")
for arguments in (
    ["--help"],
    *(["run", EXAMPLES / f"{name}.toml"] for name in sys.argv[1:] or ["best-arm"]),
):
    with tempfile.TemporaryDirectory() as cache:
        first, *warm = (seconds(cache, *arguments) for _ in range(6))
    shown = " ".join(getattr(argument, "name", argument) for argument in arguments)
    print(f"| `purex {shown}` | {first:.2f} s | {sorted(warm)[2]:.2f} s |")
