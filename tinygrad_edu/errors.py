"""Putting a failed op's error in the user's terms: which tensors, of which shapes, and the fix."""

from collections.abc import Sequence

import numpy as np

from .core import Node, Op, Shape

SYMBOLS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "matmul": "@"},
    **{"remainder": "%", "floor_divide": "//", "equal": "==", "not_equal": "!="},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}
"""The built-in ops that are written as operators."""


def in_users_names(error: Exception, op: Op, inputs: Sequence[Node]) -> Exception:
    """Return an error like `W2 (1, 4) @ X (2, 400): the inner sizes 4 and 2 differ.`"""
    names = [node.name for node in inputs]
    shapes = [node.shape for node in inputs]
    operands = [
        repr(node.value) if node.is_number else f"{name} {node.shape}" if name else str(node.shape)
        for name, node in zip(names, inputs, strict=True)
    ]
    call = f"{op.name}({', '.join(operands[:8])}{', …' if len(operands) > 8 else ''})"
    if not op.builtin:  # the user's own error: leave it whole
        advice = " Operands are read-only: change a copy." if "read-only" in str(error) else ""
        error.add_note(f"In the op {call}.{advice}")
        return error
    problem = str(error).strip()
    if op.name in SYMBOLS:
        call = f" {SYMBOLS[op.name]} ".join(operands)
    if op.name == "matmul":
        problem = _why_no_product(*shapes)
    elif "broadcast together" in problem:
        problem = _why_no_broadcast(shapes) or problem
    kind = type(error) if type(error) in (IndexError, np.exceptions.AxisError) else ValueError
    return kind(f"{call}: {problem}")


def _why_no_product(a: Shape, b: Shape) -> str:
    if not a or not b:
        return "a single number has no matrix product. Use * to multiply by it."
    inner = b[-2] if len(b) > 1 else b[0]
    if a[-1] != inner:
        return f"the inner sizes {a[-1]} and {inner} differ."
    return f"the stacks of matrices, {a[:-2]} and {b[:-2]}, do not broadcast."


def _why_no_broadcast(shapes: Sequence[Shape]) -> str | None:
    for axis in range(-1, -1 - max(map(len, shapes)), -1):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        if clashes := [size for size in sizes if size != sizes[0]]:
            return (
                f"the shapes do not broadcast. Lined up from the right, the sizes {sizes[0]} and "
                f"{clashes[0]} meet, and neither is 1."
            )
    return None
