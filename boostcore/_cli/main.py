"""Choose the subcommand, and turn what goes wrong into a message and an exit code."""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from boostcore._version import __version__

COMMANDS = {
    "train": "Tune and train a model on a file, and save it.",
    "predict": "Predict a file's rows with a saved model, and write CSV or Parquet.",
    "compare": "Compare every installed loss on a file, or on the Letter data.",
    "losses": "List the installed losses and their parameters.",
}
FAILED, BAD_USAGE, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _build_parser(arguments[0] if arguments else None)
    if not arguments:
        parser.print_help(sys.stderr)
        return BAD_USAGE
    args = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes standard output again at exit, and would report the pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except KeyboardInterrupt:
        print("boostcore: interrupted", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("BOOSTCORE_TRACEBACK"):
            raise
        print(f"boostcore: error: {_describe(error)}", file=sys.stderr)
        return FAILED


def _build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command is set up and imported, so none waits for another's libraries."""
    parser = argparse.ArgumentParser(
        prog="boostcore",
        description="Multi-class boosting with exact splits, and losses as plugins.",
        epilog="`boostcore COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"boostcore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        summary = COMMANDS[name]
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            command = importlib.import_module(f"boostcore._cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    return parser


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _show_warning(message: Warning | str, *location: Any, **more: Any) -> None:
    print(f"boostcore: warning: {message}", file=sys.stderr)
