"""Settings for every test, the plugins' included."""

import os

# Most tests are small enough to be interpreted, and it is the compiled code that they should try.
# tests/native/ holds the two ways to the same results, and tests the choice between them.
os.environ.setdefault("PUREX_COMPILE", "always")
