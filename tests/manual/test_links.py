"""Links between the manual's pages, and from them into the repository."""

import re

import pytest
from manual_pages import GUIDES, README, ROOT, prose_of

PAGES = [README, ROOT / "CHANGELOG.md", *GUIDES, *sorted(ROOT.glob("examples/*/README.md"))]


def anchors_of(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    without_code = re.sub(r"`[^`]*`", "code", prose_of(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    assert [link for link in links_of(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links_of(README)}
    assert [page for page in GUIDES if page not in listed] == []
