"""Imports of optional dependencies, with an error that says how to install them."""

import importlib
import json
import os
import shlex
import subprocess
import sys
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message holds the command that installs it."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which comes with the extra named `extra`.

    >>> require("tqdm", extra="demo").__name__
    'tqdm'
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. It comes with the `{extra}` extra:\n"
            f"    {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """The command that adds `extra` from the path or git URL that this copy came from."""
    # Imported here because they are slow to load and only this message needs them.
    from importlib.metadata import distributions
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    installed = next(iter(distributions(name="tinygrad-edu")), None)
    record = installed.read_text("direct_url.json") if installed else None
    if record is None:
        return f'python -m pip install ".[{extra}]"    (in a checkout of tinygrad-edu)'
    origin = json.loads(record)
    url = origin["url"]
    if git := origin.get("vcs_info"):
        # The pip of Python 3.11 refuses a git URL with no host in a requirement.
        url = f"git+{url.replace('file:///', 'file://localhost/')}@{git['commit_id']}"
    if origin.get("dir_info", {}).get("editable"):
        requirement = ["-e", f"{url2pathname(urlparse(url).path)}[{extra}]"]
    else:
        requirement = [f"tinygrad-edu[{extra}] @ {url}"]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([sys.executable, "-m", "pip", "install", *requirement])
