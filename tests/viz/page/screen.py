"""Reading the page as a learner reads it: from what is on the screen."""

import numpy as np

ALL_OPEN = "#start&open=" + ".".join(map(str, range(200)))
SCREEN = """() => ({
  counter: counter.textContent,
  heading: panel.querySelector("h2").textContent,
  name: panel.querySelector("h2 b").textContent,
  lit: [...document.querySelectorAll(".node.lit b")].map((name) => name.textContent),
  result: [...panel.querySelector(".result")?.querySelectorAll("tr") ?? []].map(
    (row) => [...row.cells].map((cell) => cell.textContent)),
})"""
WALK = f"""(button) => {{
  const read = {SCREEN}, screens = [read()];
  for (; button.ariaDisabled !== "true"; screens.push(read())) button.click();
  return screens;
}}"""
# Each text that shows: its size in pixels, then its colour and the one behind it, as painted.
TEXTS = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const paint = (colour, opacity) => {
    [pen.fillStyle, pen.globalAlpha] = [colour, opacity];
    pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  };
  const textOf = (element) => [...element.childNodes].map((child) => child.data ?? "").join("");
  const scale = new DOMMatrix(world.style.transform).a;
  return [...document.querySelectorAll("body *:not([aria-disabled=true])")]
    .filter((x) => textOf(x).trim() && x.checkVisibility({visibilityProperty: true}))
    .map((element) => {
      const styles = [];
      for (let x = element; x; x = x.parentElement) styles.unshift(getComputedStyle(x));
      let opacity = 1;
      const behind = styles.map((x) => paint(x.backgroundColor, (opacity *= x.opacity))).at(-1);
      const {color, fontSize} = styles.at(-1);
      const size = parseFloat(fontSize) * (world.contains(element) ? scale : 1);
      return {text: textOf(element), size, colours: [paint(color, opacity), behind]};
    });
}"""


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
