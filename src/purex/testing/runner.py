"""Running the checks on a structure, and saying what they found."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import purex
from purex import limits
from purex.arrays import as_count, as_flag, as_number, brief
from purex.errors import InputError, PurexError, suggestion
from purex.native.pacing import expect_a_large_job
from purex.projection.projector import Projector
from purex.structure import Structure, check_structure_type
from purex.testing.checks import CHECKS, Check
from purex.testing.findings import Caveat, NoExample, NotApplicable, Violation
from purex.testing.geometry import TooLarge
from purex.testing.subject import Subject

_UNSOUND = "A structure that fails this check can give confident wrong answers."
_WAIVABLE = (
    "This costs samples or convenience, not correctness. To accept it, name the check and "
    "your reason in expected_failed_checks."
)
# Below this effort nearly every check is at its least number of examples already.
_MIN_EFFORT = 0.1


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What one check found.

    Parameters
    ----------
    check : str
        The check's name.
    status : str
        "passed", "warning", "failed", "no example", "expected failure", "not applicable" or
        "not run".
    message : str
        What was tried, or what went wrong and its likely cause.

    Examples
    --------
    >>> import purex
    >>> from purex.testing import run_checks
    >>> (result,) = run_checks(purex.BestArm(3), checks=["models_exist"])
    >>> result.check, result.status, result.failed
    ('models_exist', 'passed', False)
    """

    check: str
    status: str
    message: str

    @property
    def failed(self) -> bool:
        """Whether the check counts as failed, as one that found too little to try does."""
        return self.status in ("failed", "no example")


class CheckFailed(PurexError, AssertionError):
    """A structure failed a check.

    Parameters
    ----------
    message : str
        The assumption that is broken, a counterexample, and the likely cause.
    check : str
        The check's name, which is kept as the attribute `check`.

    Examples
    --------
    >>> import purex
    >>> from purex.testing import CheckFailed, check_structure
    >>> class Forgetful(purex.BestArm):
    ...     def pieces(self, answer):
    ...         return super().pieces(answer)[1:]
    >>> try:
    ...     check_structure(Forgetful(3), checks=["pieces_cover_neighbours"])
    ... except CheckFailed as failure:
    ...     print(failure.check)
    pieces_cover_neighbours
    """

    def __init__(self, message: str, check: str = "") -> None:
        super().__init__(message)
        self.check = check


def check_structure(structure: Structure, **options: Any) -> list[CheckResult]:
    """Run the checks on a structure, and raise at the first that fails.

    Parameters
    ----------
    structure : Structure
        The structure to check.
    **options
        Those of `run_checks`.

    Returns
    -------
    list of CheckResult
        One for each check, none of which failed.

    Raises
    ------
    CheckFailed
        If a check fails, or finds too little to try.

    Warns
    -----
    UserWarning
        For each result whose status is "warning".

    Examples
    --------
    >>> import purex
    >>> from purex.testing import check_structure
    >>> results = check_structure(purex.BestArm(3), checks=["answer_is_correct"], effort=0.1)
    >>> [result.status for result in results]
    ['passed']
    """
    __tracebackhide__ = True
    return [_require(structure, result) for result in run_checks(structure, **options)]


def run_checks(
    structure: Structure,
    *,
    seed: int = 0,
    effort: float = 1.0,
    around: Iterable[Any] = (),
    checks: Iterable[str] | None = None,
    slow: bool = False,
    expected_failed_checks: Mapping[str, str] | None = None,
) -> Iterator[CheckResult]:
    """Run the checks on a structure, and give each result without raising a failure.

    Parameters
    ----------
    structure : Structure
        The structure to check.
    seed : int
        Chooses the examples.
    effort : float
        Multiplies the numbers of examples. At least 0.1.
    around : iterable of arrays
        Models to search near, besides those found unaided. Each piece of each is stepped across.
    checks : iterable of str, optional
        The checks to run. By default, all but the simulation of the error rate.
    slow : bool
        Whether the default also has that simulation.
    expected_failed_checks : mapping, optional
        Checks that are known to fail, each with the reason. Adds to the structure's own.

    Returns
    -------
    iterator of CheckResult
        Each check runs when its result is asked for.

    Examples
    --------
    >>> import purex
    >>> from purex.testing import run_checks
    >>> names = ["pieces_cover_neighbours", "samples_are_models"]
    >>> for result in run_checks(purex.BestArm(3), around=[[0, 2, 1]], checks=names):
    ...     print(result.check, result.status)
    pieces_cover_neighbours passed
    samples_are_models not applicable
    """
    session = _Session(structure, seed, effort, around, expected_failed_checks)
    if checks is None:
        expect_a_large_job()
    return map(session.run, _select(checks, slow))


def parametrize_with_checks(
    structures: Iterable[Structure],
    *,
    seed: int = 0,
    effort: float = 1.0,
    slow: bool = False,
    expected_failed_checks: Mapping[str, str] | None = None,
) -> Any:
    """Give a pytest function `test(structure, check)` one case for each structure and check.

    Parameters
    ----------
    structures : iterable of Structure
        The structures to check.
    seed, effort, slow, expected_failed_checks
        As in `run_checks`.

    Returns
    -------
    pytest.MarkDecorator
        A case whose check does not apply is skipped. One that ends in a warning passes, and warns.

    Examples
    --------
    >>> import purex
    >>> from purex.testing import parametrize_with_checks
    >>> @parametrize_with_checks([purex.BestArm(3)])
    ... def test_contract(structure, check):
    ...     check(structure)
    >>> test_contract.pytestmark[0].args[1][0].id
    'BestArm-Gaussian-answers_are_hashable'
    """
    import pytest

    def case(session: _Session, check: Check) -> Any:
        def run(structure: Structure) -> None:
            __tracebackhide__ = True
            own = structure is session.subject.structure
            mine = session if own else _Session(structure, seed, effort, (), expected_failed_checks)
            result = _require(structure, mine.run(check))
            if result.status == "expected failure":
                pytest.xfail(result.message)
            if result.status not in ("passed", "warning"):
                pytest.skip(result.message)

        structure = session.subject.structure
        name = f"{type(structure).__name__}-{type(structure.family).__name__}-{check.name}"
        return pytest.param(structure, run, id=name)

    sessions = [_Session(each, seed, effort, (), expected_failed_checks) for each in structures]
    expect_a_large_job()
    cases = [case(session, check) for session in sessions for check in _select(None, slow)]
    return pytest.mark.parametrize(("structure", "check"), cases)


class _Session:
    """The checks of one structure, which share the models found and the pieces compiled."""

    def __init__(
        self, structure: Structure, seed: int, effort: float, around: Iterable[Any], expected: Any
    ) -> None:
        check_structure_type(structure)
        if structure.n_arms > limits.MAX_CHECKED_ARMS:
            raise TooLarge(
                f"The checks take at most {limits.MAX_CHECKED_ARMS} arms; got "
                f"{structure.n_arms:,}. Check a smaller instance of {type(structure).__name__}."
            )
        self._expected = _waivers(structure.expected_failed_checks) | _waivers(expected or {})
        models = [Projector(structure, "constraints").true_model(mu) for mu in around]
        seed = as_count("seed", seed, 0)
        effort = as_number("effort", effort, least=_MIN_EFFORT)
        self.subject = Subject(structure, seed, effort, models)
        self._blocker: str | None = None

    def run(self, check: Check) -> CheckResult:
        if self._blocker not in (None, check.name):
            message = f"{self._blocker} must pass first"
            return CheckResult(check=check.name, status="not run", message=message)
        status, message = self._attempt(check)
        result = CheckResult(check=check.name, status=status, message=message)
        if check.name in self._expected and (result.failed or status == "warning"):
            return replace(result, status="expected failure", message=self._expected[check.name])
        if result.failed and check.basic:
            self._blocker = check.name
        return result

    def _attempt(self, check: Check) -> tuple[str, str]:
        """The status and the message of a check, before any waiver."""
        try:
            # A NaN from a hook is reported where it lands, which says more than numpy's warning.
            with np.errstate(all="ignore"):
                return "passed", check.run(self.subject)
        except NotApplicable as reason:
            return "not applicable", str(reason)
        except Caveat as reason:
            return "warning", f"{check.claim}\n{reason}"
        except NoExample as reason:
            return "warning" if check.advisory else "no example", f"{check.claim}\n{reason}"
        except TooLarge:
            raise
        except Violation as violation:
            stakes = _UNSOUND if check.soundness else _WAIVABLE
            return (
                "warning" if check.advisory else "failed",
                f"{check.claim}\n{violation}\n{stakes}",
            )
        except Exception as error:
            return "failed", f"{check.claim}\n{_explain(error)}"


def _require(structure: Structure, result: CheckResult) -> CheckResult:
    __tracebackhide__ = True
    if result.failed:
        raise CheckFailed(f"{structure!r} fails {result.check}.\n{result.message}", result.check)
    if result.status == "warning":
        warnings.warn(f"{structure!r}, {result.check}: {result.message}", stacklevel=3)
    return result


def _explain(error: Exception) -> str:
    """An exception, and the line of the structure's own code that it last passed through."""
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    ours = [Path(frame.filename).is_relative_to(Path(purex.__file__).parent) for frame in frames]
    last = max((i for i, mine in enumerate(ours) if mine), default=len(frames))
    text = str(error) if isinstance(error, PurexError) else f"{type(error).__name__}: {error}"
    for frame in frames[last + 1 : last + 2]:
        text += f"\nRaised in {frame.name}, {frame.filename}, line {frame.lineno}."
    notes = [note for note in getattr(error, "__notes__", []) if note.startswith("Counterexample")]
    return "\n".join([text, *notes])


def _select(names: Iterable[str] | None, slow: bool) -> list[Check]:
    if names is None:
        return [check for check in CHECKS.values() if as_flag("slow", slow) or not check.slow]
    chosen: Sequence[str] = [names] if isinstance(names, str) else list(names)
    if not chosen:
        raise InputError("checks is empty, so nothing would be checked.")
    return [_find(name) for name in chosen]


def _find(name: str) -> Check:
    if name not in CHECKS:
        raise InputError(f"There is no check {name!r}. {suggestion(str(name), CHECKS)}")
    return CHECKS[name]


def _waivers(expected: Any) -> dict[str, str]:
    if not isinstance(expected, Mapping):
        raise InputError(
            f"expected_failed_checks must map names of checks to reasons; got {brief(expected)}."
        )
    for name, reason in expected.items():
        if _find(name).soundness:
            raise InputError(
                f"{name} cannot be an expected failure: a structure that fails it can give "
                "confident wrong answers."
            )
        if not isinstance(reason, str) or not reason.strip():
            raise InputError(f"Give the reason why {name} is expected to fail.")
    return dict(expected)
