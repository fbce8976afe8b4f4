"""What the guarantee of a monitor rests on, in sentences."""

from __future__ import annotations

from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.evidence.periods import PeriodMonitor
from purex.structure import DUELS, defines, layout_of, link_of

#: Bets assume this of any experiment, and other rules of one in which a ticket has failed.
FAILURES_ARE_BLIND = "Whether a ticket fails has nothing to do with any reward."


def assumptions_of(monitor: Monitor) -> tuple[str, ...]:
    """The assumptions, beginning with those on time or on the items."""
    structure, actions, stopping = monitor.structure, monitor.actions, monitor.stopping
    if isinstance(monitor, ItemMonitor):
        found = list(monitor.assumptions())
    elif isinstance(monitor, PeriodMonitor):
        found = [*monitor.assumptions(), structure.family.assumption()]
    else:
        independent = "pulls" if actions.width > 1 else "rewards"
        found = [
            f"Each arm's mean does not change over time, and {independent} are independent.",
            structure.family.assumption(),
        ]
    if actions.width > 1 and monitor.items is None:
        found.append(
            "The rewards of one pull may depend on each other in any way."
            if actions.are_dependent
            else "The rewards of one pull are independent of each other."
        )
    if actions.hide_rewards:
        found.append("Whether a reward is seen depends on neither it nor those after it.")
    if link_of(structure):
        parameters = "ratings" if layout_of(structure) == DUELS else "features"
        found.append(
            f"The log odds of the means are exactly linear in the {parameters}, and their root "
            "mean square is at most 100."
        )
    elif structure.features is not None:
        found.append("The means are exactly linear in the features.")
    if defines(structure, "domain") or defines(structure, "is_model"):
        found.append(f"The true means obey the restrictions of {type(structure).__name__}.")
    if stopping.needs_blocks and monitor.items is None:
        found.append(FAILURES_ARE_BLIND)
    return (*found, *stopping.caveats)
