"""The table of a comparison for people to read, with rounded figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from purex.bound import LowerBound
from purex.printing import printable
from purex.report.text_tables import TextTable
from purex.report.wording import counted, format_count
from purex.simulation.simulate import Simulation


def table_of(
    simulations: Sequence[Simulation], lower_bounds: Mapping[float, float], *, has_costs: bool
) -> TextTable:
    """A row for each simulation, with the lower bound at its δ."""
    header = ["sampling", "δ", "mean samples", "median", "max", "errors", "undecided"]
    header += ["mean cost", "lower bound on cost"] if has_costs else ["lower bound"]
    rows = []
    for each in simulations:
        at_least, least = "at least " if each.undecided else "", lower_bounds[each.delta]
        counts = each.median_samples, each.max_samples, each.errors, each.undecided
        row = [each.sampling, f"{each.delta:g}", at_least + mean_and_error(each)]
        row += map(format_count, counts)
        if has_costs:
            mean = f"{_format_cost(each.mean_cost)} ± {_format_cost(each.cost_stderr, 2)}"
            row += [at_least + mean, _format_cost(least)]
        else:
            row.append(format_count(least))
        rows.append(row)
    return TextTable(header, rows)


def remarks_on(simulations: Sequence[Simulation], bound: LowerBound | None) -> list[str]:
    """The lines under the table. `recognition` knows an exported table by their words."""
    first = simulations[0]
    caveat = "" if first.guarantee == "proven" else "; the error rate may exceed δ"
    lines = [
        f"{counted(first.runs, 'run')} each, seed {first.seed}; ± is one standard error.",
        f"Stopping rule: {printable(first.stopping)} ({first.guarantee}{caveat}).",
    ]
    if any(each.undecided for each in simulations):
        cost = "" if first.max_cost is None else f", or at a cost of {first.max_cost:,.15g}"
        lines.append(f"Undecided runs count at the budget, {first.budget:,} samples{cost}.")
    return lines + [f"Lower bound: {printable(note)}" for note in (bound.notes if bound else ())]


def _format_cost(cost: float, digits: int = 4) -> str:
    """A cost may be in any unit, so a small one keeps this many significant digits."""
    return f"{cost:.{digits}g}" if 0 < cost < 10 ** (digits - 1) else format_count(cost)


def mean_and_error(simulation: Simulation) -> str:
    """The mean number of samples with its standard error, as in "1,857 ± 42"."""
    return f"{format_count(simulation.mean_samples)} ± {format_count(simulation.stderr)}"
