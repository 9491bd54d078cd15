"""One Chromium for all the tests of the page."""

import functools
import itertools
import shutil

import pytest

from tinygrad_edu.viz.page import page_html


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def tabs(browser):
    """One tab for each kind of device. A new one takes longer than most tests."""
    return functools.cache(lambda **device: browser.new_page(reduced_motion="reduce", **device))


@pytest.fixture
def visit(tabs, tmp_path):
    """Open a page. The test fails if it logs anything, or asks for anything but itself."""
    files, messages, requests, pages = [], [], set(), []
    listeners = {
        "console": lambda message: messages.append(message.text),
        "pageerror": lambda error: messages.append(str(error)),
        "request": lambda request: requests.add(request.url.partition("#")[0]),
    }

    def visit(loss, write=page_html, size=(1280, 720), address="", **device):
        files.append(file := tmp_path / f"page{len(files)}.html")
        file.write_text(write(loss.node), encoding="utf-8")
        if (page := tabs(**device)) not in pages:
            pages.append(page)
            for event, listener in listeners.items():
                page.on(event, listener)
        page.set_default_timeout(15_000)
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(file.as_uri() + address)
        return page

    yield visit
    for page, (event, listener) in itertools.product(pages, listeners.items()):
        page.remove_listener(event, listener)
    assert messages == []
    assert requests == {file.as_uri() for file in files}
