"""Reading the page as a learner reads it: from what is on the screen."""

import numpy as np

SCREEN = """() => ({
  counter: counter.textContent,
  heading: panel.querySelector("h2").textContent,
  name: panel.querySelector("h2 b").textContent,
  lit: [...document.querySelectorAll(".node.lit b")].map((name) => name.textContent),
  result: [...panel.querySelectorAll(".result tr")].map(
    (row) => [...row.cells].map((cell) => cell.textContent)),
})"""
WALK = f"""(button) => {{
  const read = {SCREEN}, screens = [read()];
  for (; button.ariaDisabled !== "true"; screens.push(read())) button.click();
  return screens;
}}"""


def walk(page, button="#next"):
    return page.locator(button).evaluate(WALK)


def box(page, name):
    return page.locator(".node").filter(has=page.get_by_text(name, exact=True))


def go_to_gradient(page, name):
    page.keyboard.press("b")
    box(page, name).dispatch_event("click")


def assert_shows(cells, tensor):
    """The cells are the first corner of the tensor, to the three figures or more that are shown."""
    array = tensor.numpy().squeeze() if tensor.ndim > 2 else tensor.numpy()
    corner = np.atleast_2d(array[(0,) * (array.ndim - 2)])[:8, :6]
    np.testing.assert_allclose(np.array(cells, float), corner, rtol=5e-3, strict=False)
