"""MkDocs hooks: the reference by public name, links to files outside `docs/`, and the search."""

import importlib
import inspect
import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markupsafe import Markup
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.contrib import search
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
ENTRY = re.compile(r"^::: tg\.(\S+)(?:\n    options:)?$", re.MULTILINE)
LINK = re.compile(r"\]\((\.\./[^)#]+)\)")
SECTION = re.compile(r'<h\d id="(.*?)".*?>(.*?)</h\d>(.*?)(?=<h\d id=|\Z)', re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Give each linked file of the checkout a page, so that the site needs nothing beside it."""
    paths = {
        _in_checkout(file, link)
        for file in files.documentation_pages()
        for link in LINK.findall(file.content_string)
    }
    for path in sorted(paths):
        if not path.startswith("docs/") and (ROOT / path).is_file():
            text = (ROOT / path).read_text(encoding="utf-8")
            content = f"# `{path}`\n\n````{Path(path).suffix[1:]}\n{text}````\n"
            files.append(File.generated(config, f"source/{path}.md", content=content))
    return files


def on_page_markdown(markdown: str, page: Page, files: Files, **_: Any) -> str:
    """Point links at those pages, and write out the reference's entries."""

    def to_source(link: re.Match[str]) -> str:
        source = files.get_file_from_path(f"source/{_in_checkout(page.file, link[1])}.md")
        if source is None:
            return link[0]
        return f"]({posixpath.relpath(source.src_uri, posixpath.dirname(page.file.src_uri))})"

    return ENTRY.sub(lambda entry: _entries(entry[1]), LINK.sub(to_source, markdown))


def on_env(env: Any, config: MkDocsConfig, files: Files) -> None:
    """Give `search/search.js` lunr and each section's text, as scripts that it can load."""
    sections = [each for file in files.documentation_pages() for each in _sections(file.page)]
    script = f"const sections = {json.dumps(sections)};"
    files.append(File.generated(config, "search/sections.js", content=script))
    lunr = str(Path(search.base_path, "templates/search/lunr.js"))
    files.append(File.generated(config, "search/lunr.js", abs_src_path=lunr))


def _sections(page: Page) -> Iterator[dict[str, str]]:
    """MkDocs lists these too, but it puts spaces between the coloured parts of code."""
    titles = {}
    for anchor, title, text in SECTION.findall(page.content):
        title = titles[anchor] = Markup(title).striptags()
        within = titles.get(anchor.rpartition(".")[0], page.title)  # a method's class
        text = Markup(text).striptags()
        yield {"location": f"{page.url}#{anchor}", "title": title, "within": within, "text": text}


def _in_checkout(file: File, link: str) -> str:
    return posixpath.normpath(posixpath.join("docs", posixpath.dirname(file.src_uri), link))


def _entries(name: str) -> str:
    """Turn `nn.Linear`, or `nn.*` for all of `nn.__all__`, into blocks for mkdocstrings.

    It is given the place of the definition, because it would take `tg.op` for the file `op.py`.
    """
    path, _, last = f"tinygrad_edu.{name}".rpartition(".")
    module = importlib.import_module(path)
    if last == "*":
        names = sorted(module.__all__, key=str.lower)
        names.sort(key=lambda each: inspect.ismodule(getattr(module, each)))  # `nn.init` is last
        return "\n\n".join(_entries(name.replace("*", each)) for each in names)
    found = getattr(module, last)
    if inspect.ismodule(found):
        return _entries(f"{name}.*")
    title = "tg." + re.sub(r"^ops\.|^viz\.(?=plots)", "", name)  # `tg` exports these itself
    return f"::: {found.__module__}.{found.__name__}\n    options:\n      heading: {title}"
