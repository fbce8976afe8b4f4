"""The sizes past which purex refuses to start."""

from purex.errors import InputError

#: The most arms that a problem may have.
MAX_ARMS = 100_000
#: The most pieces that one answer may have, unless the structure generates them on demand.
MAX_PIECES = 5_000_000
#: The most actions that may be listed. A structure with more defines `best_action`.
MAX_ACTIONS = 100_000
#: The most arms that one action may reveal.
MAX_ACTION_SIZE = 1_000
#: The most of the right answers of one model that are tried.
MAX_CANDIDATES = 256
#: The most items of a Bradley-Terry model. It keeps a row of this length for each pair of them.
MAX_RATED_ITEMS = 200
#: The most features that a linear model may have. The engine keeps square matrices of this side.
MAX_FEATURES = 500
#: The most arms of a Lipschitz model, which holds the distance between every two.
MAX_POSITIONS = 5_000
#: The most items of a Pareto set, whose search compares every two.
MAX_PARETO_ITEMS = 1_000
#: The most pairs of an answer and an arm, in the baselines that keep a number for each pair.
MAX_PAIRS = 10_000_000
#: The most counts that a simulation may keep: runs × arms × rules × values of δ.
MAX_COUNTS = 250_000_000
#: The most tickets that one call may ask for.
MAX_BATCH = 1_000_000
#: The most periods of one experiment. Each is bet on from all those before it.
MAX_PERIODS = 10_000
#: The most arms of an experiment by periods.
MAX_PERIOD_ARMS = 1_000
#: The most pieces of one answer of an experiment by periods.
MAX_PERIOD_PIECES = 20_000
#: The most calls that may be in flight in threads of purex's own.
MAX_THREADS = 1_000
#: The most files and folders that are looked through for logs.
MAX_FOLDER_ENTRIES = 100_000
#: The size of the largest file that is read, which is 2 GiB. A workbook is measured unpacked too.
MAX_FILE_BYTES = 2 * 1024**3
#: The most arms of a structure that `purex.testing` checks.
MAX_CHECKED_ARMS = 200
#: The most pieces of one answer that `purex.testing` checks.
MAX_CHECKED_PIECES = 2_000


def check_pieces(owner: str, count: int) -> None:
    """Refuse an answer with more pieces than can be held."""
    if count > MAX_PIECES:
        raise InputError(
            f"{owner} has more than {MAX_PIECES:,} pieces for one answer, which is the limit. "
            "A structure that large can define pieces_within() to generate them on demand."
        )
