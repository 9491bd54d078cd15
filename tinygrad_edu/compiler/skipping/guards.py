"""Guards: the tests that a call must pass before its Python is skipped."""

from collections.abc import Callable, Sequence
from typing import Any

TEMPLATE = """
def inputs(arguments):
    try:
{tests}
        return [{inputs}]
    except (LookupError, ValueError):
        return "a key or a variable that it uses has been deleted"
"""


class Guards:
    """Tests such as `a['W'] is b`. There are hundreds, so we make one Python function of them."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}
        self.tests: dict[str, str] = {}  # each with what to report if it fails

    def text(self, code: str, *objects: Any) -> str:
        """Python code in which each `{}` stands for one of the objects."""
        names = [f"o{id(each)}" for each in objects]
        self.objects.update(zip(names, objects, strict=True))
        return code.format(*names)

    def keep_alive(self, x: Any) -> None:
        """So that no other object can get its id."""
        self.objects[f"o{id(x)}"] = x

    def add(self, test: str, *objects: Any, name: str = "", reason: str = "") -> None:
        """If the test fails, the report gives this `reason`, or says that `name` has changed."""
        changed = f"{name or 'something that it uses'} has changed since it was compiled"
        self.tests.setdefault(self.text(test, *objects), reason or changed)

    def compiled(self, inputs: Sequence[str]) -> Callable[[list[Any]], list[Any] | str]:
        """A function that gives the values of these expressions, or the reason why it cannot."""
        tests = [f"        if not ({test}): return {why!r}" for test, why in self.tests.items()]
        exec(TEMPLATE.format(tests="\n".join(tests), inputs=", ".join(inputs)), self.objects)
        function: Callable[[list[Any]], list[Any] | str] = self.objects.pop("inputs")
        return function
