"""Writing a formula as the NumPy that a person would write, and choosing names that are free."""

import inspect
import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Op
from ..ops import divide, multiply, negative
from ..ops.arithmetic import raise_to
from ..ops.einsum import einsum_op
from ..ops.indexing import ARRAY, getitem, join_index, scatter_add, setitem
from ..ops.logic import CONSTANT_OPS
from ..ops.losses import is_label
from ..ops.piecewise import gate
from ..ops.products import linear
from ..ops.shape import astype_op, broadcast_to_op, copy, reshape_op, transpose_op
from .calls import as_typed
from .excerpts import option_text
from .terms import ADD_TO, CONSTANT, FULL, NUMBER, SOURCE, Term

# How tightly Python's operators bind, from the loosest.
COMPARISON, OR, XOR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(9)
BINDING = {"|": OR, "^": XOR, "&": AND, "+": SUM, "-": SUM, "**": POWER}
BINDING |= dict.fromkeys(["*", "/", "//", "%", "@"], PRODUCT)
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}

WRITES = (scatter_add, setitem)
"""NumPy has no expression for these. Each is written as a new array and an assignment to it."""


class Text(NamedTuple):
    """An expression, and how tightly its last operator binds."""

    text: str
    binding: int = ATOM
    symbol: str = ""

    def at(self, binding: int) -> str:
        """The text, in brackets if it stands beside an operator that binds more tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


class Vocabulary:
    """The names in use, and the values behind those that we made up."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = {"np", "tg", "bool", "range", "reversed", "__debug__", "__builtins__"}
        self.taken.update(keyword.kwlist, taken)
        self.values: dict[str, Any] = {}
        self._counts: dict[str, int] = {}
        self._kept: dict[int, str] = {}
        self.tables: dict[str, str] = {}
        self.in_loop = False
        self._lists: dict[str, list[object]] = {}

    def numbered(self, stem: str) -> str:
        """`u1`, then `u2`: a new name whose gradient's name is free too."""
        stem += "_" if stem[-1].isdigit() else ""
        while True:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}{self._counts[stem]}"
            if self.taken.isdisjoint([name, f"d{name}"]):
                self.taken.update([name, f"d{name}"])
                return name

    def claim(self, name: str) -> str:
        """This name if it is free, and a numbered one if not."""
        if name in self.taken:
            return self.numbered(f"{name}_")
        self.taken.add(name)
        return name

    def keep(self, value: object, name: str) -> str:
        """A name for something that cannot be written out, such as an array or an op."""
        # In a loop it goes in a list, so that the turns' lines differ only in a number.
        if self.in_loop and not (isinstance(value, Op) and (value.builtin or value.rules)):
            (each_turns := self._lists.setdefault(name, [])).append(value)
            return f"{self._name(each_turns, name)}[{len(each_turns) - 1}]"
        return self._name(value, name)

    def table(self, numbers: Collection[Any], stem: str) -> str:
        """A name for the numbers that the turns of a loop use. Equal tables have the same."""
        if (name := self.tables.get(key := repr(numbers))) is None:
            name = self.tables[key] = self.numbered(stem)
            self.values[name] = numbers
        return name

    def _name(self, value: object, name: str) -> str:
        if id(value) not in self._kept:
            self._kept[id(value)] = self.claim(identifier(name))
            self.values[self._kept[id(value)]] = value
        return self._kept[id(value)]


def identifier(name: str) -> str:
    """The nearest name that Python accepts.

    >>> identifier("layers.0.weight"), identifier("h[2]"), identifier("0.bias")
    ('layers_0_weight', 'h_2', '_0_bias')
    """
    name = unicodedata.normalize("NFKC", name)  # as Python does, before it looks a name up
    if name.isidentifier():
        return name
    name = "".join(letter if f"_{letter}".isidentifier() else " " for letter in name)
    name = "_".join(name.split())
    return name if name.isidentifier() else f"_{name}"


def gradient_name(name: str, taken: Container[str] = ()) -> str:
    """What to call a tensor's gradient, in text that is to be read.

    >>> gradient_name("W1"), gradient_name("model.2.weight"), gradient_name("x", taken={"dx"})
    ('dW1', 'd(model.2.weight)', 'd(x)')
    """
    return f"d{name}" if name.isidentifier() and f"d{name}" not in taken else f"d({name})"


def has_notation(op: Op) -> bool:
    """Whether an op is written with no word that says what it computes: `a + b`, `x.T`, `x[0]`."""
    return op.builtin and bool(op.symbol or op.view or op in (negative, raise_to, copy, astype_op))


def _module_of(op: Op, options: Mapping[str, Any]) -> str:
    """Where a function of this op's name takes these options: in "np", in "tg", or nowhere."""
    in_numpy = getattr(np, op.name, None)
    function = getattr(ops, op.name) if op.name in ops.__all__ else in_numpy
    if not op.builtin or function is None:
        return ""
    if options and not options.keys() <= inspect.signature(function).parameters.keys():
        return ""
    return "np" if in_numpy else "tg"


class Speller:
    """Writes terms: as Python that runs if `exact`, and otherwise with less detail, to be read."""

    def __init__(self, vocabulary: Vocabulary, exact: bool) -> None:
        self.vocabulary, self.exact = vocabulary, exact
        self.glossary: dict[str, str] = {}  # what the ops do that were met, and are not in `tg`

    def spell(self, term: Term, inputs: Sequence[Text], name: str = "") -> Text:
        """Write a term, given the text of its inputs. One of `WRITES` needs the `name` it gets."""
        op, options = term.op, term.options
        if op is NUMBER:
            top, bottom = self._number(options["top"]), self._number(options["bottom"])
            return top if options["bottom"] == 1 else _operator("/", top, bottom)
        if op is SOURCE:
            return Text(options["text"], COMPARISON if " " in options["text"] else SIGN)
        if op is CONSTANT:
            return Text(self.literal(options["value"], "constant"))
        if op is FULL and term.shape:
            return Text(self._filled(term, inputs[0].text))
        if op is FULL:
            return Text(f"np.{term.dtype}({inputs[0].text})") if self.exact else inputs[0]
        if op is ADD_TO:
            return Text(self._add(term, [x.text for x in inputs], term.name, "+="))
        assert isinstance(op, Op)
        if op is raise_to:
            return _operator("**", inputs[0], self._number(options["exponent"]))
        if op is linear:
            x, weight, bias = inputs
            return _operator("+", _operator("@", x, Text(f"{weight.at(ATOM)}.T")), bias)
        if op is negative and _starts_with_a_float(term.inputs[0]):
            return Text(f"-{inputs[0].text}", min(inputs[0].binding, SIGN))  # -a * b is -(a * b)
        if op in (negative, CONSTANT_OPS[np.invert]):
            return Text(("-" if op is negative else "~") + inputs[0].at(POWER), SIGN)
        if op.symbol in MIRRORED and term.inputs[0].op is NUMBER:  # `Z > 0`, not `0 < Z`
            return _operator(MIRRORED[op.symbol], *reversed(inputs))
        if op.symbol:
            return _operator(op.symbol, *inputs)
        if op in WRITES:
            return Text(self._write(term, inputs, name))
        return Text(self._call(op, term, inputs[0].at(ATOM), [x.text for x in inputs]))

    def _number(self, number: float) -> Text:
        text = repr(number)
        if not math.isfinite(number):
            text = re.sub("inf|nan", r"np.\g<0>", text)
        elif not self.exact and type(number) is float:
            text = f"{number:.6g}"
        return Text(text, SIGN if text.startswith("-") else ATOM)

    def _filled(self, term: Term, number: str) -> str:
        dtype = f", np.{term.dtype}" if self.exact else ""
        if number in ("0", "1"):
            return f"np.{'zeros' if number == '0' else 'ones'}({term.shape}{dtype})"
        return f"np.full({term.shape}, {number}{dtype})"

    def _write(self, term: Term, inputs: Sequence[Text], name: str) -> str:
        """What follows `name =`, as in `dx = np.zeros((3,)); dx[0] = dy`."""
        index, texts = term.options["index"], [x.text for x in inputs]
        if term.op is setitem:
            start = f"{inputs[0].at(ATOM)}.copy()" if term.shape else f"np.array({texts[0]})"
            return f"{start}; {name}[{self._index(index, texts[2:])}] = {texts[1]}"
        return f"{self._filled(term, '0')}; {self._add(term, texts, name, '=')}"

    def _add(self, term: Term, texts: Sequence[str], name: str, sign: str) -> str:
        """The statement that adds the first of `texts` to `name`, at the term's index."""
        if (index := term.options.get("index")) is None:
            return f"{name} {sign} {texts[0]}"
        where = self._index(index, texts[1:])
        if all(array.dtype == bool for array in term.inputs[1:]):
            return f"{name}[{where}] {sign} {texts[0]}"
        if len(index) > 1:
            where = f"np.s_[{where}]" if slice in map(type, index) else f"({where})"
        return f"np.add.at({name}, {where}, {texts[0]})"  # a place may be picked twice

    def _call(self, op: Op, term: Term, x: str, inputs: list[str]) -> str:
        """An op as a method of its first operand `x`, or as a function of all its `inputs`."""
        options, ndim = dict(term.options), len(term.inputs[0].shape)
        if op is getitem:
            return f"{x}[{self._index(options['index'], inputs[1:])}]"
        if op is reshape_op:
            return f"{x}.reshape({', '.join(map(str, options['shape'])) or '()'})"
        if op is astype_op:
            return f"{x}.astype(np.{term.dtype})"
        if op is transpose_op:
            return x + _transposing(options["axes"])
        if op is gate:
            return f"np.where({inputs[1]}, {inputs[0]}, 0)"
        if op is broadcast_to_op:
            return f"np.broadcast_to({inputs[0]}, {term.shape})"
        if op is einsum_op:
            return f'np.einsum("{options["subscripts"]}", {", ".join(inputs)})'
        if op in (ops.shape.concatenate_op, ops.shape.stack_op):
            inputs = inputs if self.exact or len(inputs) < 7 else [*inputs[:2], "…", inputs[-1]]
            return f"np.{op.name}([{', '.join(inputs)}], axis={options['axis']})"
        if op is is_label:
            axis = "" if options["axis"] == len(term.shape) - 1 else f", axis={options['axis']}"
            dtype = ", dtype=bool" if self.exact else ""
            return f"tg.one_hot({inputs[0]}, {options['num_classes']}{axis}{dtype})"

        if op.builtin and "index" in options and not self.exact:
            operands, arrays = inputs[: op.fixed_operands], inputs[op.fixed_operands :]
            index = self._index(options["index"], arrays)
            return f"{self._unexported(op)}({', '.join(operands)}, index=np.s_[{index}])"

        module = _module_of(op, options)
        is_method = module == "np" and hasattr(np.ndarray, op.name) and len(inputs) == 1
        if is_method and options.get("axis") == tuple(range(ndim)):
            options["axis"] = None
        if op.builtin and (is_method or not self.exact):
            options = as_typed(options)
        keywords = [f"{key}={self.literal(option, key)}" for key, option in options.items()]
        if not all(map(str.isidentifier, options)):
            keywords = [f"**{self.vocabulary.keep(term.options, 'options')}"]
        if is_method:
            return f"{x}.{op.name}({', '.join(keywords)})"
        function = f"{module}.{op.name}" if module else self._unexported(op)
        return f"{function}({', '.join([*inputs, *keywords])})"

    def _unexported(self, op: Op) -> str:
        """The name of an op that is in neither `np` nor `tg`. The glossary says what ours do."""
        name = identifier(op.name)
        if op.builtin and op.__doc__:
            self.glossary[f"{name}({', '.join(op.operand_names)})"] = op.__doc__.partition("\n")[0]
        return self.vocabulary.keep(op, name) if self.exact else name

    def _index(self, index: tuple[Any, ...], arrays: Iterable[str]) -> str:
        """What stands between the brackets, given the text of each array in it."""
        parts = [x if type(x) is str else option_text(x) for x in join_index(arrays, index)]
        return ", ".join(parts) or "()"

    def literal(self, value: Any, name: str) -> str:
        """A value written out if it is short, and otherwise a name for it."""
        if type(value) in (int, float):
            return self._number(value).text
        if type(value) in (bool, str) or value is None:
            return repr(value)
        if type(value) is tuple and len(value) <= 8:
            items = [self.literal(item, name) for item in value]
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        if isinstance(value, np.ndarray) and value.size <= 6 and not self.exact:
            return str(value.tolist())
        return self.vocabulary.keep(value, "array" if value is ARRAY else name)


def _transposing(axes: tuple[int, ...]) -> str:
    moved = tuple(axis for axis, source in enumerate(axes) if axis != source)
    if axes == tuple(reversed(range(len(axes)))):
        return ".T"
    return f".swapaxes{moved}" if len(moved) == 2 else f".transpose{axes}"


def _starts_with_a_float(product: Term) -> bool:
    """Whether this is a product whose first factor can take its sign, as booleans cannot."""
    first = product
    while first.op in (multiply, divide) and first.dtype.kind == "f":
        first = first.inputs[0]
    return first is not product and first.dtype.kind == "f"


def _operator(symbol: str, a: Text, b: Text) -> Text:
    binding = BINDING.get(symbol, COMPARISON)
    if symbol == "**":
        return Text(f"{a.at(ATOM)}**{b.at(SIGN)}", POWER)
    left = binding + 1 if binding == COMPARISON else binding  # `a < b < c` means something else
    if binding == PRODUCT and symbol != a.symbol and {symbol, a.symbol} & {"@", "%", "//"}:
        left = SIGN  # Python needs no brackets in `(a @ b) * c`, but a reader does
    return Text(f"{a.at(left)} {symbol} {b.at(binding + 1)}", binding, symbol)
