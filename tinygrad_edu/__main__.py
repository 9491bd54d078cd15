"""`python -m tinygrad_edu` is the `tinygrad-edu` command."""

import sys

from tinygrad_edu.cli import main

if __name__ == "__main__":
    sys.exit(main())
