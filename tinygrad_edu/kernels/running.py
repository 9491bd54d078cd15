"""The call of a `tg.jit` function that this thread is in, if any. A kernel may ask it for help."""

import threading
from typing import Any


class _Running(threading.local):
    call: Any = None  # a `Call`, of compiler/tape.py. It stays while another runner is on top


running = _Running()
