"""MkDocs hooks: the reference by public name, links to files outside `docs/`, and the search."""

import importlib
import inspect
import json
import posixpath
import re
import shutil
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.contrib import search
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
ENTRY = re.compile(r"^::: tg\.(\S+)(?:\n    options:)?$", re.MULTILINE)
LINK = re.compile(r"\]\((\.\./[^)#]+)\)")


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


def on_post_build(config: MkDocsConfig) -> None:
    """Give `search/search.js` lunr and MkDocs's list of sections, as scripts that it can load."""
    folder = Path(config.site_dir, "search")
    shutil.copy(Path(search.base_path, "templates/search/lunr.js"), folder)
    listed = json.loads((folder / "search_index.json").read_text(encoding="utf-8"))["docs"]
    titles = {entry["location"]: entry["title"] for entry in listed}
    sections = []
    for entry in listed:
        page, _, anchor = entry["location"].partition("#")
        if anchor:
            parent = f"{page}#{anchor.rpartition('.')[0]}"  # a method's class
            sections.append(entry | {"within": titles.get(parent, titles[page])})
    (folder / "sections.js").write_text(f"const sections = {json.dumps(sections)};", "utf-8")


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
        return "\n\n".join(_entries(name.replace("*", each)) for each in names)
    found = getattr(module, last)
    if inspect.ismodule(found):
        return _entries(f"{name}.*")
    title = "tg." + re.sub(r"^ops\.|^viz\.(?=plots)", "", name)  # `tg` exports these itself
    return f"::: {found.__module__}.{found.__name__}\n    options:\n      heading: {title}"
