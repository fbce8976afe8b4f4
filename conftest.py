"""Settings for every test, the plugins' included."""

import os

import pytest

# Most tests are small enough to be interpreted, and it is the compiled code that they should try.
# tests/native/ holds the two ways to the same results, and tests the choice between them.
os.environ.setdefault("PUREX_COMPILE", "always")


@pytest.fixture(scope="session", autouse=True)
def _state_outside_home(tmp_path_factory):
    """Stores sign their checkpoints with a key, which tests must not make in the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
