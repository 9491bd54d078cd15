"""Skipping a function's Python, where it would surely do the same again.

1. world.py copies all that the function can reach, with a symbol for each tensor's value. It notes
   a guard for each thing that it copied, and puts a trap in the place of whatever it does not know.
2. rehearsal.py calls the copy. If that springs no trap, reads no value and changes nothing but
   tensors, then all that the function does is in the trace.
3. replay.py compiles that, and runs it in place of the function for as long as the guards hold.
4. choosing.py finds the replay for a call, and decides when a new one is worth making.
"""

from .choosing import Replays
from .traps import MustRun

__all__ = ["MustRun", "Replays"]
