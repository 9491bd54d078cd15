"""The page in real Firefox."""

import functools
import shutil

import pytest

from tinygrad_edu.viz.page import page_html

from . import networks
from .screen import WALK, assert_shows

webdriver = pytest.importorskip("selenium.webdriver")
FIREFOX, DRIVER = (
    shutil.which("firefox-esr") or shutil.which("firefox"),
    shutil.which("geckodriver"),
)
pytestmark = pytest.mark.skipif(not (FIREFOX and DRIVER), reason="needs firefox and geckodriver")


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as firefox:
        yield firefox


def test_the_page_runs_in_firefox(firefox, tmp_path):
    loss, tensors = networks.two_layers()
    (file := tmp_path / "page.html").write_text(page_html(loss.node), encoding="utf-8")
    loss.backward()
    firefox.get(file.as_uri())
    find = functools.partial(firefox.find_element, "css selector")
    find("body").send_keys("n")
    screens = firefox.execute_script(f"return ({WALK})(arguments[0])", find("#next"))
    by_name = {screen["name"]: screen for screen in screens}
    for name, tensor in tensors.items():
        assert_shows(by_name[f"d{name}"]["result"], tensor.grad)

    (file := tmp_path / "loop.html").write_text(page_html(networks.lstm(8)[0].node), "utf-8")
    firefox.get(file.as_uri())
    find(".opener").click()
    assert find(".breadcrumbs").text.split("\n") == ["Inside", "− for t", "− turn 1"]
    find("#search").send_keys("Wo", webdriver.Keys.ENTER)
    firefox.refresh()
    assert find("h2 b").text == "dWo"
