"""The `purex` command: it finds the subcommand's module, runs it, and prints what it returns."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import sys
from collections.abc import Sequence
from typing import NoReturn, TextIO

import purex
from purex.cli import process
from purex.cli.output import Output, warn
from purex.errors import InputError, PurexError, suggestion

#: Each command with its line of help. Its module is imported only when it is asked for.
COMMANDS = {
    "analyze": "give the verdict on data that is already collected",
    "start": "start a live experiment in a store",
    "ask": "get the next arms to try, as tickets or as shares of traffic",
    "tell": "record the rewards of tickets, or the counts of periods",
    "status": "give the verdict of a live experiment, or say what it still needs",
    "export": "write a live experiment's tickets or periods as a table",
    "add-arm": "add an arm to an experiment that goes by period",
    "drop-arm": "drop an arm from an experiment that goes by period",
    "run": "try one adaptive experiment, on a problem's means or a table's rewards",
    "bound": "compute the fewest samples possible, and the samples to expect",
    "duration": "say how many days an A/B test is likely to take",
    "simulate": "repeat an experiment on known means, and compare rules",
    "paper": "run the experiments of the Frank-Wolfe Sampling paper",
    "list": "show the structures, families and rules that are registered",
    "check": "test whether a structure is right",
    "new-plugin": "write a working plugin package to start from",
}


class _Parser(argparse.ArgumentParser):
    """A parser whose errors are reported like any other, on one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. With no `argv`, the process is ours to set up."""
    if argv is None:
        process.prepare()
    try:
        options = _parse(list(sys.argv[1:] if argv is None else argv))
        # With --json, whatever a plugin or a solver prints must not get into the JSON.
        stdout = process.reserve_stdout() if options.json and argv is None else sys.stdout
        with contextlib.redirect_stdout(sys.stderr if options.json else sys.stdout):
            _load_plugins(options.plugin)
            output: Output = options.execute(options)
        _print(output, options.json, stdout)
        return output.status
    except PurexError as error:
        warn(str(error), "error")
        return process.STATUS_ERROR
    except SystemExit as finished:
        # This is how argparse ends --help and --version.
        if not isinstance(finished.code, int):
            raise
        return finished.code
    except KeyboardInterrupt:
        print(process.INTERRUPTED, file=sys.stderr)
        return process.STATUS_INTERRUPTED
    except BrokenPipeError:
        process.drop_stdout()
        return process.STATUS_BROKEN_PIPE
    except MemoryError:
        warn("There is not enough memory for a problem of this size.", "error")
        return process.STATUS_ERROR
    except OSError as error:
        warn(str(error), "error")
        return process.STATUS_ERROR


def _parse(words: list[str]) -> argparse.Namespace:
    """The options of the command that the first word names."""
    if words and words[0] in COMMANDS:
        return _parse_command(words[0], words[1:])
    if words and not words[0].startswith("-"):
        raise InputError(f"Unknown command {words[0]!r}. {suggestion(words[0], COMMANDS)}")
    _help_or_refuse(words)


def _help_or_refuse(words: list[str]) -> NoReturn:
    """With no command, all that can be asked for is --help or --version."""
    parser = _Parser(
        prog="purex",
        usage="purex COMMAND [options]",
        description="Answer a question about unknown means from as few samples as possible.",
        epilog="commands:\n"
        + "".join(f"  {name:<12}{job}\n" for name, job in COMMANDS.items())
        + "\nRun 'purex COMMAND --help' for a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"purex {purex.__version__}")
    parser.parse_known_args(words or ["--help"])
    parser.error("The command comes first, and its options after it")


def _parse_command(name: str, words: list[str]) -> argparse.Namespace:
    """The command's own options and those of every command, with its `execute` among them."""
    module = importlib.import_module(f"purex.cli.{name.replace('-', '_')}")
    # An abbreviation that works today would break when a later release adds an option.
    parser = _Parser(prog=f"purex {name}", description=module.__doc__, allow_abbrev=False)
    module.add_arguments(parser)
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file that registers structures, families or rules; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
    parser.set_defaults(execute=module.execute)
    try:
        return parser.parse_intermixed_args(words)
    except InputError:
        # A mistyped option is the likeliest cause, and argparse would suggest nothing for it.
        flags = parser._option_string_actions
        for flag in (word.partition("=")[0] for word in words):
            if flag.startswith("--") and flag != "--" and flag not in flags:
                raise InputError(
                    f"purex {name} has no option {flag}. {suggestion(flag, flags)}"
                ) from None
        raise


def _load_plugins(files: list[str]) -> None:
    """Load the files given as --plugin, and warn of any installed plugin that is broken."""
    from purex import registry

    for file in files:
        registry.load_plugin(file)
    for problem in registry.installed().problems:
        warn(problem)


def _print(output: Output, as_json: bool, stdout: TextIO) -> None:
    """Print the output in the form that was asked for."""
    from purex.printing import printable_lines

    if as_json:
        from purex.report.json import json_parts

        stdout.writelines(json_parts(output.data))
        stdout.write("\n")
    elif not isinstance(output.text, str):
        for lines in output.text:
            print(printable_lines(lines), file=stdout)
    elif output.verbatim and isinstance(stdout, io.TextIOWrapper):
        stdout.flush()
        stdout.buffer.write(output.text.encode("utf-8", "backslashreplace"))
    elif output.verbatim:
        stdout.write(output.text)
    elif output.text:
        print(printable_lines(output.text.rstrip("\n")), file=stdout)
    stdout.flush()
