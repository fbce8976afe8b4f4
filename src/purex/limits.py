"""The sizes past which purex refuses to start."""

from purex.errors import InputError

MAX_ARMS = 100_000
MAX_PIECES = 5_000_000
MAX_FEATURES = 500
MAX_POSITIONS = 5_000  # a Lipschitz model holds every distance
MAX_PAIRS = 10_000_000  # of an answer and an arm, in the baselines that keep such a table
MAX_COUNTS = 250_000_000  # kept by a simulation: runs × arms × rules × values of δ
MAX_BATCH = 1_000_000  # tickets in one call
MAX_FILE_BYTES = 2 * 1024**3
MAX_CHECKED_ARMS = 200  # for purex.testing
MAX_CHECKED_PIECES = 2_000


def check_pieces(owner: str, count: int) -> None:
    """Refuse an answer with more pieces than can be held."""
    if count > MAX_PIECES:
        raise InputError(
            f"{owner} has more than {MAX_PIECES:,} pieces for one answer, which is the limit. "
            "A structure that large can define pieces_within() to generate them on demand."
        )
