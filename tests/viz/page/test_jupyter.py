"""The page in a real JupyterLab, as the result of a cell that is run in Chromium."""

import json
import os
import secrets
import subprocess
import sys
import time

import pytest

pytest.importorskip("jupyterlab")
nbformat = pytest.importorskip("nbformat")

CELL = """import tinygrad_edu as tg
x = tg.Tensor(3.0, requires_grad=True)
y = x * x
tg.explain(y)"""
OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture
def notebook(browser, tmp_path):
    """The address of a notebook with one cell, on a server that has no settings but ours."""
    kernel = {"name": "python3", "display_name": "Python 3"}
    cells = [nbformat.v4.new_code_cell(CELL)]
    content = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(content, tmp_path / "lesson.ipynb")
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    token = secrets.token_hex()
    environment = os.environ | dict.fromkeys(folders, str(tmp_path)) | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", *OFFLINE]
    command += ["--ip=127.0.0.1", "--port=0"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while not list(tmp_path.glob("jpserver-*-open.html")):  # written once it has a port
                assert server.poll() is None
                time.sleep(0.1)
            url = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())["url"]
            yield f"{url}lab/tree/lesson.ipynb?token={token}"
        finally:
            server.terminate()


def test_the_page_runs_in_a_notebook(browser, notebook):
    page = browser.new_page(viewport={"width": 1280, "height": 1400})
    page.set_default_timeout(120_000)  # a busy machine is slow to start a kernel
    page.goto(notebook)
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Cell .cm-content").click()
    page.keyboard.press("Control+Enter")
    frame = page.frame_locator(".jp-OutputArea iframe")
    frame.locator("#next").click()
    assert frame.locator("h2").inner_text() == "y = x * x"
    page.keyboard.press("b")  # which, to JupyterLab, means "add a cell below"
    page.keyboard.press("ArrowRight")
    assert frame.locator(".result td").inner_text() == "6"
    assert page.locator(".jp-Cell").count() == 1
    address = page.url
    frame.get_by_role("link", name="dy").first.click()
    assert (frame.locator("h2").inner_text(), page.url) == ("dy = 1", address)
    page.close()
