"""The `tinygrad-edu` command. Results go to standard output, progress and messages to error."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import tinygrad_edu as tg
from tinygrad_edu.cli.arguments import build_parser
from tinygrad_edu.extras import MissingExtraError

INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    # Python sets a closed stream to None, and `print(file=None)` would put messages in the results.
    sys.stderr = sys.stderr or io.StringIO()
    try:
        if not sys.stdout:
            raise OSError("Standard output is closed, so the results would be lost.")
        options = vars(build_parser().parse_args(arguments))
        options.pop("run")(**options)
        print(end="", flush=True)
    except BrokenPipeError:
        return PIPE_CLOSED
    except (OSError, ValueError, MemoryError, MissingExtraError, tg.GradientError) as error:
        with suppress(OSError):
            print(f"tinygrad-edu: {_cause(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        _drop_unwritable_output()
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or type(error).__name__


def _drop_unwritable_output() -> None:
    """Python would try to write it again as it exits, and print an exception."""
    for stream in (sys.stdout, sys.stderr):
        try:
            print(end="", file=stream, flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
