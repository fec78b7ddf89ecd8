"""A MkDocs hook that lets the manual link to any file of the repository, as on a Git host.

The README becomes the home page. Other linked files are published under `source`: Markdown as
pages, and the rest as plain text. A link to a folder leads to its README, or else is dropped.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
# Code is matched too, so that what looks like a link in it is passed over.
LINK = re.compile(
    r"```.*?```|`[^`]*`|\[(?P<text>[^][]*)\]\((?P<path>[^):#\s]+)(?P<anchor>#[^)]*)?\)", re.DOTALL
)


def address_of(file: Path) -> str:
    if file.is_relative_to(DOCS):
        return str(file.relative_to(DOCS))
    if file == README:
        return "index.md"
    return f"source/{file.relative_to(ROOT)}{'' if file.suffix == '.md' else '.txt'}"


def file_at(address: str) -> Path:
    if address == "index.md":
        return README
    return (
        ROOT / address.removeprefix("source/") if address.startswith("source/") else DOCS / address
    )


def target_of(page: Path, path: str) -> Path | None:
    target = (page.parent / path).resolve()
    if not target.exists():
        raise PluginError(
            f"{page.relative_to(ROOT)}: expected a file at the link {path}, found none"
        )
    file = target / "README.md" if target.is_dir() else target
    return file if file.exists() else None


def on_files(files: Files, config: MkDocsConfig) -> None:
    unread = [README, *DOCS.rglob("*.md")]
    while unread:
        file = unread.pop()
        if address_of(file) not in files.src_uris:
            files.append(File.generated(config, address_of(file), abs_src_path=str(file)))
        if file.suffix == ".md":
            paths = [link["path"] for link in LINK.finditer(file.read_text()) if link["path"]]
            targets = filter(None, (target_of(file, path) for path in paths))
            unread += [one for one in targets if address_of(one) not in files.src_uris]


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def relink(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        target = target_of(file_at(page.file.src_uri), link["path"])
        if not target:
            return link["text"]
        path = os.path.relpath(address_of(target), Path(page.file.src_uri).parent)
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    return LINK.sub(relink, markdown)
