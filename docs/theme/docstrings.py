"""What mkdocstrings cannot read from the source: doctests, links and `Tensor`'s methods."""

import inspect
import re
from typing import Any

import griffe

import tinygrad_edu as tg
from tinygrad_edu import strategies

# A doctest runs from its first prompt to the next empty line.
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
# A docstring leaves arguments to another with "as in `sum`", or with "`tg.relu(x)` as a layer".
MENTION = re.compile(r"(?:(?<=[Aa]s\sin\s)|(?<=those\sof\s)|(?=`tg\.))`(?:tg\.)?(\w+)[^`.]*`")
PLACES = {
    name: f"{found.__module__}.{name}"
    for module in (tg.ops, tg.nn, tg.nn.init, tg.optim, tg.data, strategies, tg)
    for name in module.__all__
    if not inspect.ismodule(found := inspect.unwrap(getattr(module, name)))
}

# These methods are NumPy's functions, whose own docstrings are long and are about arrays.
NUMPYS = {
    "all": "Whether every element is true. `axis` and `keepdims` are as in `sum`.",
    "any": "Whether some element is true. `axis` and `keepdims` are as in `sum`.",
    "argsort": "The positions that would sort each row along `axis`.",
    "diagonal": "A diagonal, as the last axis. `offset`, `axis1` and `axis2` are as in `trace`.",
    "nonzero": "The positions of the elements that are not 0: an array for each axis.",
    "ravel": 'The elements as a vector, by rows or, with `order="F"`, by columns.',
    "repeat": "Each element `repeats` times along `axis` or, by default, in the flattened tensor.",
    "take": "The elements at `indices` along `axis` or, by default, in the flattened tensor.",
}


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = _markdown(obj.docstring.value)

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        """Leave out a strategy's first parameter, `draw`, which Hypothesis supplies."""
        if any(each.callable_path.endswith(".composite") for each in func.decorators):
            del func.parameters[0]

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        """Describe methods such as `sum = _method(ops.sum)` as the functions that they are."""
        if cls.path != "tinygrad_edu.tensors.tensor.Tensor":
            return
        for name, method in vars(tg.Tensor).items():
            if hasattr(method, "__wrapped__") and not name.startswith("_"):
                _tensor, *others = inspect.signature(method).parameters.values()
                function = griffe.Function(
                    name,
                    lineno=cls.endlineno,
                    parameters=griffe.Parameters(*map(_parameter, others)),
                    docstring=griffe.Docstring(_markdown(_describe(name, method.__wrapped__))),
                )
                cls.set_member(name, function)


def _markdown(docstring: str) -> str:
    """Link the names, and fence each doctest, which Markdown would take for a quotation."""

    def link(mention: re.Match[str]) -> str:
        return f"[{mention[0]}][{PLACES[mention[1]]}]" if mention[1] in PLACES else mention[0]

    return DOCTEST.sub(r"```pycon\n\g<0>\n```", MENTION.sub(link, docstring))


def _describe(name: str, function: Any) -> str:
    """What a method does, given the function that it calls with the tensor first."""
    if name not in NUMPYS:
        return DOCTEST.sub("", inspect.getdoc(function) or "")
    _tensor, *others = inspect.signature(function).parameters
    rest = ", ".join(f"`{each}`" for each in others if f"`{each}" not in NUMPYS[name])
    return NUMPYS[name] + f" See `np.{name}` for {rest}." * bool(rest)


def _parameter(parameter: inspect.Parameter) -> griffe.Parameter:
    default = None if parameter.default is parameter.empty else repr(parameter.default)
    kind = griffe.ParameterKind[parameter.kind.name.lower()]
    return griffe.Parameter(parameter.name, kind=kind, default=default)
