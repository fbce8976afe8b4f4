"""The sizes past which purex refuses to start."""

MAX_ARMS = 100_000
MAX_PIECES = 5_000_000
MAX_FEATURES = 500
MAX_FILE_BYTES = 2 * 1024**3
