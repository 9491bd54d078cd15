"""The manual builds with no warning, describes every public argument, and works offline."""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import tinygrad_edu as tg
from tinygrad_edu import strategies
from tinygrad_edu.tensors.spellings import MISSING_METHODS

pytest.importorskip("mkdocstrings")
bs4 = pytest.importorskip("bs4")
playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")


def public_names(module, prefix):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_names(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


PUBLIC = dict([*public_names(tg, "tg"), *public_names(strategies, "tg.strategies")])


class Entry(NamedTuple):
    arguments: list[str]  # of its signature
    summary: str
    named: set[str]  # the words that its text sets as code, outside the examples


def read_entries(page):
    for entry in page.select(".doc-object"):
        names = [entry, *entry.find_parents(class_="doc-object")]
        title = ".".join(each.select_one(".doc-heading").text.strip() for each in names[::-1])
        signature = entry.select_one(":scope > .doc-signature")
        summary = entry.select_one(":scope > .doc-contents > p")
        code = entry.select(":scope > .doc-contents > :is(p, ul) code")
        arguments = re.findall(r"[(,]\s*\**([A-Za-z_]\w*)", signature.text if signature else "")
        named = set(re.findall(r"(?<![.\w])\w+", " ".join(each.text for each in code)))
        yield title, Entry(arguments, summary.text if summary else "", named)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True)
    return folder


@pytest.fixture(scope="module")
def pages(site):
    return {
        path: bs4.BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
        for path in site.rglob("*.html")
        if path.name != "404.html"  # which only a server shows
    }


@pytest.fixture(scope="module")
def entries(pages):
    return dict(entry for page in pages.values() for entry in read_entries(page))


def test_every_public_name_has_an_entry_with_its_true_arguments(entries):
    public = dict(PUBLIC)
    for name in set(dir(tg.Tensor)) - MISSING_METHODS:
        if not name.startswith("_"):
            public[f"tg.Tensor.{name}"] = getattr(tg.Tensor, name)
    assert [name for name in public if name not in entries or not entries[name].summary] == []

    for name, value in public.items():
        if callable(value) and name != "tg.strategies.Program":  # a tuple, with no __init__
            arguments = list(inspect.signature(value).parameters)[name.startswith("tg.Tensor.") :]
            assert entries[name].arguments == arguments, name


def test_every_argument_is_described(entries):
    """A docstring describes an argument by its name in backticks, in a sentence or a list."""
    missing = {name: set(entry.arguments) - entry.named for name, entry in entries.items()}

    # A method with no entry relies on the one that it overrides, and `forward` on its class's.
    classes = {value: name for name, value in PUBLIC.items() if inspect.isclass(value)}
    for cls, title in classes.items():
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            if not name.startswith("_"):
                places = [f"{classes.get(base)}.{name}" for base in cls.__mro__]
                places += [title] * (name == "forward")
                if places[0] not in entries:
                    named = next((entries[each].named for each in places if each in entries), set())
                    arguments = list(inspect.signature(method).parameters)[1:]
                    missing[places[0]] = set(arguments) - named
    undescribed = [f"{name}: `{each}`" for name in missing for each in sorted(missing[name])]
    assert not undescribed, "\n".join(undescribed)


def test_the_ops_are_in_alphabetical_order(site, pages):
    reference = [title for title, _ in read_entries(pages[site / "reference/ops.html"])]
    assert reference == [f"tg.{name}" for name in sorted(tg.ops.__all__)]

    families = pages[site / "ops.html"].select_one("table").select("td + td")
    assert families
    for family in families:
        names = [code.text.partition("(")[0] for code in family.select("code")]
        assert names == sorted(names)


def test_the_site_loads_only_its_own_files(pages):
    for path, page in pages.items():
        assert not page.select("blockquote blockquote"), f"{path} has a doctest as a quotation"
        loaded = [tag.get("src") or tag["href"] for tag in page.select("[src], link[href]")]
        assert [url for url in loaded if not (path.parent / url).is_file()] == []


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_search_works_from_disk_with_no_network(site):
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("requestfailed", lambda request: problems.append(request.url))
        results = page.locator("#results a")

        page.goto((site / "reference/data.html").as_uri())
        page.get_by_label("Search docs").press_sequentially("layernorm")
        page.keyboard.press("Enter")
        results.first.click()
        playwright.expect(page.locator(":target")).to_have_text("tg.nn.LayerNorm")
        playwright.expect(page.locator(":target")).to_be_in_viewport()

        page.go_back()
        playwright.expect(page.locator("#query")).to_have_value("layernorm")
        for typed, first in [
            ("tg.max_pool2d(", "tg.max_pool2d"),
            ("where", "tg.where"),
            ("logsum", "tg.logsumexp"),
            ("layer norm", "tg.nn.LayerNorm"),
            ("cross entropy", "tg.cross_entropy"),
            ("tie kink", "Ties and kinks"),
        ]:
            page.fill("#query", typed)
            assert results.first.inner_text() == first
        page.fill("#query", "<xyzzy>:^*")
        assert results.count() == 0
        assert page.inner_text("#count") == "Sections found: 0"
        assert problems == []
