"""Writes the part of docs/api.md that lists the API. What is above the mark is written by hand."""

import re
from collections.abc import Iterator

from api import ROOT, cpp_surface
from api.python_surface import Entry, entries_by_module, signature

PAGE = ROOT / "docs/api.md"
MARK = "<!-- `make api` writes all below from the sources. -->\n"


def forms(entry: Entry, prefix: str = "") -> str:
    spelled = dict.fromkeys(entry.name + signature(call) for call in entry.calls) or [entry.name]
    return " or ".join(f"`{prefix}{form}`" for form in spelled)


def one_line(text: str) -> str:
    return " ".join(text.split())


def description(entry: Entry) -> str:
    """The prose in one paragraph, without indented blocks and the sentences that lead into them."""
    return one_line(re.sub(r"[^.]*:\n\n(    .*\n)+", "", entry.sections[""]))


def details(entry: Entry, indent: str = "") -> Iterator[str]:
    for names, text in entry.arguments.items():
        yield f"{indent}- `{names}`: {text}"
    if "Returns" in entry.sections:
        yield f"{indent}- **Returns:** {one_line(entry.sections['Returns'])}"


def python_lines(entry: Entry) -> Iterator[str]:
    """Members that need no explanation share a line, and the members' examples join the class's."""
    bases = f" (from `{entry.bases[0]}`)" if entry.bases else ""
    yield f"\n### `{entry.name}`{bases}\n"
    yield ": ".join(filter(None, [forms(entry) if entry.calls else "", description(entry)]))
    items = list(details(entry))
    for member in entry.members:
        if member.docstring:
            items += [f"- {forms(member, '.')}: {description(member)}", *details(member, "    ")]
    if plain := [forms(member, ".") for member in entry.members if not member.docstring]:
        items.append(f"- {', '.join(plain)}")
    if items:
        yield from ["", *items]
    examples = [one.sections.get("Example") for one in (entry, *entry.members)]
    if any(examples):
        yield from ["\n```pycon", *filter(None, examples), "```"]


def lines() -> Iterator[str]:
    for module, entries in entries_by_module().items():
        yield f"\n## `{module}`"
        yield from (line for entry in entries for line in python_lines(entry))
    yield "\n## C++\n"
    yield "| Header | Declares, in `stoker::` |\n|---|---|"
    for header, names in cpp_surface.names_by_header().items():
        link = f"[`{header.relative_to('stoker')}`](../include/{header})"
        yield f"| {link} | {', '.join(f'`{name}`' for name in names)} |"


def text() -> str:
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines()) + "\n"
