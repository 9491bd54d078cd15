"""One Chromium for all the tests of the page."""

import shutil

import pytest

from tinygrad_edu.viz.page import page_html


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page. The test fails if it logs anything, or asks for anything but itself."""
    file, pages, messages, requests = tmp_path / "page.html", [], [], set()

    def visit(loss, write=page_html, size=(1280, 720), **device):
        file.write_text(write(loss.node), encoding="utf-8")
        viewport = {"width": size[0], "height": size[1]}
        pages.append(page := browser.new_page(reduced_motion="reduce", viewport=viewport, **device))
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(str(error)))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(file.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert messages == []
    assert requests == {file.as_uri()}
