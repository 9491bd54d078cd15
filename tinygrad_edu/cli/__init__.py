"""The `tinygrad-edu` command. Results go to standard output, progress and messages to error."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import tinygrad_edu as tg
from tinygrad_edu.cli import demo


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="tinygrad-edu",
        description="A small autograd framework that shows and checks the backward pass.",
    )
    commands = parser.add_subparsers(title="commands", required=True)

    summary = "train two networks, check their gradients and draw the results"
    command = commands.add_parser("demo", help=summary, description=f"{summary.capitalize()}.")
    command.add_argument(
        "--out",
        type=Path,
        default=Path("demo-output"),
        metavar="DIR",
        help="the folder for the pictures (default: %(default)s)",
    )
    command.set_defaults(run=demo.run)

    options = vars(parser.parse_args(arguments))
    try:
        options.pop("run")(**options)
    except (OSError, tg.GradientError) as error:
        print(f"tinygrad-edu: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
