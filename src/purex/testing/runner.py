"""Running the checks on a structure, and saying what they found."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import purex
from purex import limits
from purex.arrays import as_count, as_flag, as_number, brief
from purex.errors import InputError, PurexError, suggestion
from purex.projection.projector import Projector
from purex.structure import Structure, check_structure_type
from purex.testing.checks import CHECKS, Check
from purex.testing.findings import NoExample, NotApplicable, Violation
from purex.testing.geometry import TooLarge
from purex.testing.subject import Subject

_STAKES = {
    True: "A structure that fails this check can give confident wrong answers.",
    False: "This costs samples or convenience, not correctness. To accept it, name the check and "
    "your reason in expected_failed_checks.",
}


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What one check found."""

    check: str
    #: "passed", "failed", "no example", "expected failure", "not applicable" or "not run".
    status: str
    message: str

    @property
    def failed(self) -> bool:
        """A check that found nothing to try has not passed."""
        return self.status in ("failed", "no example")


class CheckFailed(PurexError, AssertionError):
    """A structure failed a check. `check` is the check's name."""

    def __init__(self, message: str, check: str = "") -> None:
        super().__init__(message)
        self.check = check


def check_structure(structure: Structure, **options: Any) -> list[CheckResult]:
    """Raise `CheckFailed` at the first check that fails. The options are those of `run_checks`."""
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
    """The result of each check in turn.

    `effort` multiplies the numbers of examples. `around` lists models to search near, besides
    those found unaided. `checks` names the checks to run; by default all but the simulation of
    the error rate, which `slow` adds. `expected_failed_checks` adds to the structure's own.
    """
    session = _Session(structure, seed, effort, around, expected_failed_checks)
    return map(session.run, _select(checks, slow))


def parametrize_with_checks(
    structures: Iterable[Structure],
    *,
    seed: int = 0,
    effort: float = 1.0,
    slow: bool = False,
    expected_failed_checks: Mapping[str, str] | None = None,
) -> Any:
    """A pytest decorator that gives `test(structure, check)` one case a structure and check."""
    import pytest

    def case(session: _Session, check: Check) -> Any:
        def run(structure: Structure) -> None:
            __tracebackhide__ = True
            own = structure is session.subject.structure
            mine = session if own else _Session(structure, seed, effort, (), expected_failed_checks)
            result = _require(structure, mine.run(check))
            if result.status == "expected failure":
                pytest.xfail(result.message)
            if result.status != "passed":
                pytest.skip(result.message)

        structure = session.subject.structure
        name = f"{type(structure).__name__}-{type(structure.family).__name__}-{check.name}"
        return pytest.param(structure, run, id=name)

    sessions = [_Session(each, seed, effort, (), expected_failed_checks) for each in structures]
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
        seed, effort = as_count("seed", seed, 0), as_number("effort", effort, least=0.1)
        self.subject = Subject(structure, seed, effort, models)
        self._blocker: str | None = None

    def run(self, check: Check) -> CheckResult:
        if self._blocker not in (None, check.name):
            message = f"{self._blocker} must pass first"
            return CheckResult(check=check.name, status="not run", message=message)
        status, message = self._attempt(check)
        if status in ("failed", "no example"):
            if check.name in self._expected:
                status, message = "expected failure", self._expected[check.name]
            elif check.basic:
                self._blocker = check.name
        return CheckResult(check=check.name, status=status, message=message)

    def _attempt(self, check: Check) -> tuple[str, str]:
        try:
            with np.errstate(all="ignore"):  # a hook's NaN is reported where it lands
                return "passed", check.run(self.subject)
        except NotApplicable as reason:
            return "not applicable", str(reason)
        except NoExample as reason:
            return "no example", f"{check.claim}\n{reason}"
        except TooLarge:
            raise
        except Violation as violation:
            return "failed", f"{check.claim}\n{violation}\n{_STAKES[check.soundness]}"
        except Exception as error:
            return "failed", f"{check.claim}\n{_explain(error)}"


def _require(structure: Structure, result: CheckResult) -> CheckResult:
    __tracebackhide__ = True
    if result.failed:
        raise CheckFailed(f"{structure!r} fails {result.check}.\n{result.message}", result.check)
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
