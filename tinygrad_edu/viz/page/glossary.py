"""Reading a formula's text: which tensors it names, and what the functions that it calls do."""

import inspect
import re
from collections.abc import Iterable

from ... import ops
from ...core import Op

CALL = re.compile(r"(?:\btg\.|(?<![\w.]))(\w+)\(")  # `tg.relu(` or `unpool(`, but not NumPy's


def glossary(formulas: Iterable[str], used: Iterable[Op]) -> dict[str, list[str]]:
    """The operands and the meaning of each function that is called, from its docstring.

    >>> glossary(["np.exp(tg.silu(x))"], [])
    {'silu': ['silu(x)', '`x * sigmoid(x)`, also called swish.']}
    """
    known = {op.name: op for op in [*Op.declared, *used]}
    entries = {}
    for name in sorted({name for formula in formulas for name in CALL.findall(formula)}):
        op = known.get(name)
        public = getattr(ops, op.label if op else name, None) if not op or op.builtin else None
        # An op that a public function calls leaves the describing to that function.
        if meaning := (op and op.forward.__doc__) or (public and public.__doc__):
            call = f"{name}({', '.join(op.operand_names)})" if op else name
            entries[name] = [call, inspect.cleandoc(meaning).partition("\n")[0]]
    return entries


def mentions(formula: str, name: str) -> bool:
    """Whether a tensor's name stands in a formula.

    >>> mentions("dZ1 @ A.T", "A"), mentions("dZ1 @ A.T", "Z1")
    (True, False)
    """
    whole, part = (" ".join(re.findall(r"\w+", text)) for text in (formula, name))
    return f" {part} " in f" {whole} "
