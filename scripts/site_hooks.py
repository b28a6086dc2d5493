"""MkDocs hooks that make a site of Markdown which is written to be read in the repository.

They add the pages from outside docs/ and those of the API, point links at them, and typeset
equations as MathML, which a browser shows without a script or a web font.
"""

import html
import posixpath
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

from latex2mathml.converter import convert
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[1]
TOP_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
CODE = r"^```.*?^```|`[^`\n]*`"
LINK = re.compile(rf'{CODE}|(?P<opening>\]\(|<img src=")(?P<path>[^)"#:\s]+)(?=[)"#])', re.M | re.S)
EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def on_files(files, config):
    def add(uri, content, inclusion=InclusionLevel.INCLUDED):
        files.append(File.generated(config, uri, content=content, inclusion=inclusion))

    written = [*TOP_PAGES, *(f"docs/{page.src_uri}" for page in files.documentation_pages())]
    for path in sorted({target for page in written for target in link_targets(page)}):
        if site_path(path).startswith("source/") and (ROOT / path).is_file():
            add(site_path(path), source_page(path), InclusionLevel.NOT_IN_NAV)
    for path, uri in TOP_PAGES.items():
        add(uri, read(path))
    section = next(entry["API"] for entry in config.nav if "API" in entry)
    names = [Path(uri).stem for uri in section if uri.startswith("api/")]
    for name in names:
        add(f"api/{name}.md", api_page(name, names))
    return files


def on_page_markdown(markdown, page, **_):
    uri = page.file.src_uri
    if uri.startswith(("source/", "api/")):
        return markdown
    origin = next((path for path in TOP_PAGES if TOP_PAGES[path] == uri), f"docs/{uri}")

    def relink(match):
        if match["path"] is None:
            # GitHub needs a pipe escaped even in a table's code, where Python-Markdown must not.
            return match[0] if match[0].startswith("```") else match[0].replace(r"\|", "|")
        target = site_path(resolve(origin, match["path"]))
        return match["opening"] + posixpath.relpath(target, posixpath.dirname(uri) or ".")

    markdown = LINK.sub(relink, markdown)
    return re.sub(r"^```math\n(.*?)^```", r"$$\n\1$$", markdown, flags=re.M | re.S)


def on_page_content(content, **_):
    def typeset(match):
        if match[1] == "span":
            return convert(html.unescape(match[2]))
        return f'<div class="arithmatex">{convert(html.unescape(match[2]), display="block")}</div>'

    return EQUATION.sub(typeset, content)


def read(path):
    return (ROOT / path).read_text("utf-8")


def resolve(page, link):
    """A link's target, as a path from the repository's root."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def link_targets(page):
    return [resolve(page, match["path"]) for match in LINK.finditer(read(page)) if match["path"]]


def site_path(path):
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return TOP_PAGES.get(path, f"source/{path}.md")


def source_page(path):
    language = "python" if path.endswith(".py") else "text"
    front = "---\nsearch:\n  exclude: true\n---\n"
    return f"{front}# {path}\n\n````{language}\n{read(path)}````\n"


def api_page(name, pages):
    """Of a class, or of a module's public names other than those that have their own `pages`."""
    front = f"---\ntitle: {name}\nsearch:\n  boost: 0.3\n---\n"  # rank below the written pages
    if name.rpartition(".")[2][0].isupper():
        # A model comes from a file or a builder, so its constructor's hundreds of tables are noise.
        is_model = name == "surefoot.Model"
        options = {"heading_level": 1, "merge_init_into_class": not is_model}
        tables = ""
        if is_model:
            options["filters"] = ["!^_", "!^(un)?pack$", "!^n[a-z_]{2,}$"]
            tables = "[Models](../models.md#parameters) lists the tables and their sizes.\n"
        return f"{front}::: {name}\n    options: {options}\n\n{tables}"
    module = import_module(name)
    members = [
        f"{name}.{each}"
        for each in sorted(module.__all__, key=str.lower)
        if not isinstance(getattr(module, each), ModuleType)
    ]
    entries = "".join(f"::: {each}\n\n" for each in members if each not in pages)
    return f"{front}# {name}\n\n{entries}"
