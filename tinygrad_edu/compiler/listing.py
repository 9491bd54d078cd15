"""A program as text for people: each kernel with its shape and formulas."""

import itertools
from collections.abc import Sequence

from ..core import Op
from ..ops.shape import astype_op
from .kernels import Access, Contraction, Expression, Indexing, Kernel, Loop, NumPyCall, Repeat

PREFIXES = {"input": "in", "number": "n", "constant": "c", "output": "out", "register": "r"}


def listing(kernels: Sequence[Kernel], arena_size: int, cpu: str) -> str:
    names: dict[object, str] = {}  # by buffer
    counters = {role: itertools.count() for role in (*PREFIXES, "scratch")}

    def name(access: Access) -> str:
        if over := access.buffer.over:
            return f"{name(over)}[{over.offset} {over.strides[0]:+} * turn]"
        if access.buffer not in names:
            role = access.buffer.role
            names[access.buffer] = f"{PREFIXES.get(role, 't')}{next(counters[role])}"
        return names[access.buffer]

    def formula(expression: Expression, nested: bool = False) -> str:
        op, detail = expression.function, expression.detail
        if not isinstance(op, Op):
            return name(detail) if op == "load" else f"{detail:g}"
        if (symbol := op.symbol) and len(expression.operands) == 2:
            text = f" {symbol} ".join(formula(each, nested=True) for each in expression.operands)
            return f"({text})" if nested else text
        function = expression.dtype if op is astype_op else op.name
        return f"{function}({', '.join(map(formula, expression.operands))})"

    lines = [f"# {len(kernels)} kernels for {cpu}, with {arena_size:,} bytes of scratch"]

    def describe(kernel: Kernel) -> None:
        reads = [name(access) for access in kernel.reads]
        if isinstance(kernel, Repeat):
            lines.append(f"for turn in range({kernel.turns}):")
            start = len(lines)
            for each in kernel.kernels:
                describe(each)
            lines[start:] = [f"    {line}" for line in lines[start:]]
        elif isinstance(kernel, Loop):
            lines.append(f"loop over {kernel.shape}:")
            for store in kernel.stores:
                text = formula(store.value)
                if store.reduction:
                    text = f"{store.reduction.name}.reduce({text}, axis={kernel.reduced})"
                lines.append(f"    {name(store.target)} = {text}")
        elif isinstance(kernel, Contraction):
            shape, kept = kernel.shape, len(kernel.shape) - kernel.summed
            tile = " × ".join(str(length) for length in kernel.tiling.tile if length > 1)
            lines.append(f"product over {shape}, in tiles of {tile}:")
            total = f"add.reduce({' * '.join(reads)}, axis={tuple(range(kept, len(shape)))})"
            lines.append(f"    {name(kernel.writes[0])} {'+=' if kernel.adds else '='} {total}")
        elif isinstance(kernel, Indexing):
            picked = f"{name(kernel.picked)}[{', '.join(map(name, kernel.positions))}]"
            dense, sign = name(kernel.dense), "+=" if kernel.action == "add" else "="
            if kernel.action == "gather":
                lines.extend([f"gather over {kernel.shape}:", f"    {dense} = {picked}"])
            else:
                lines.extend([f"scatter over {kernel.shape}:", f"    {picked} {sign} {dense}"])
        elif isinstance(kernel, NumPyCall):
            lines.append(f"NumPy: {name(kernel.writes[0])} = {kernel.op.name}({', '.join(reads)})")
        else:
            lines.append(f"stop unless {' and '.join(reads)}")

    for kernel in kernels:
        describe(kernel)
    return "\n".join(lines)
