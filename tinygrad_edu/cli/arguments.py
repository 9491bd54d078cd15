"""The commands, their arguments and their help."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tinygrad_edu.cli import demo, export, predict, train
from tinygrad_edu.cli.folder import LIMITS
from tinygrad_edu.cli.recipes import RECIPES
from tinygrad_edu.cli.splits import NAMED_SETS
from tinygrad_edu.paths import expand_home


def build_parser() -> argparse.ArgumentParser:
    """A parser whose result holds the command's function as `run`, beside its arguments."""
    parser = argparse.ArgumentParser(
        prog="tinygrad-edu",
        description="A small autograd framework that shows and checks the backward pass.",
    )
    commands = parser.add_subparsers(title="commands", required=True)

    def command(name: str, run: Callable[..., None], summary: str) -> Callable[..., object]:
        """Add a command, and return the function that adds each of its arguments."""
        description = f"{summary[0].upper()}{summary[1:]}."
        own = commands.add_parser(name, help=summary, description=description)
        own.set_defaults(run=run)
        return lambda flag, text, **how: own.add_argument(flag, help=text, **how)

    folder, file = ({"type": _path, "metavar": word} for word in ("DIR", "FILE"))

    add = command("demo", demo.run, "train two networks, check their gradients and draw them")
    add(
        "--out",
        "the folder for the pictures (default: %(default)s)",
        default="demo-output",
        **folder,
    )

    add = command("train", train.run, "train a network to classify 28x28 images")
    add(
        "--data",
        "a data set by name (sample needs no download), or your own file or folder",
        type=_data,
        metavar="|".join([*NAMED_SETS, "PATH"]),
    )
    add("--model", "the network", choices=RECIPES)
    add("--out", "the folder for this run", required=True, **folder)
    defaults = ", ".join(f"{recipe.epochs} for {name}" for name, recipe in RECIPES.items())
    for name, text in {
        "epochs": f"passes over the data (default: {defaults})",
        "seed": "fixes the first weights, the order of batches and dropout (default: 0)",
    }.items():
        add(f"--{name}", text, type=partial(_whole_number, LIMITS[name]), metavar="N")
    add(
        "--resume",
        "go on with the run in DIR, which remembers the other options",
        action="store_true",
    )

    add = command("predict", predict.run, "label your images, in an ImageId,Label table")
    add("trained", "the --out folder of train", **folder)
    add(
        "files",
        "a photo of a digit, a folder of them, or a CSV, IDX or npz file",
        nargs="+",
        **file,
    )
    add("--out", "write the table to this file, in UTF-8", type=_file, metavar="FILE")

    add = command("export", export.run, "write a trained network as an ONNX file")
    add("trained", "the --out folder of train", **folder)
    add("file", "the file to write, such as digits.onnx", type=_file, metavar="FILE")
    return parser


def _path(text: str) -> Path:
    if not text:  # as from an unset shell variable; Path would take it for the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    path = expand_home(text)
    # Path drops the ./ of ./~ and ./-x, which would then be read as the home folder or an option.
    return path.absolute() if str(path).startswith(("~", "-")) else path


def _file(text: str) -> Path:
    if text.endswith(("/", os.sep)):  # Path would drop it, and a file would get the folder's name
        raise argparse.ArgumentTypeError(f"{text} names a folder. Give a file's name")
    return _path(text)


def _data(text: str) -> str:
    """A data set's name, or a path that --resume will find from any folder."""
    if text in NAMED_SETS:
        return text
    path = _path(text)
    return str(path.parent.resolve() / path.name)  # An IDX link's labels lie beside the link.


def _whole_number(allowed: range, text: str) -> int:
    if not text.isdecimal() or int(text) not in allowed:
        raise argparse.ArgumentTypeError(
            f"needs a whole number from {allowed[0]} to {allowed[-1]:,}, not {text!r}"
        )
    return int(text)
