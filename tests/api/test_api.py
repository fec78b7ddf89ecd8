"""The released API only grows. The text files beside this one are what programs may rely on."""

import importlib
import inspect
import re

import pytest

from api import ROOT, python_surface, reference, snapshot

each_surface = pytest.mark.parametrize("surface", snapshot.SURFACES)


@each_surface
def test_nothing_that_was_released_has_gone_or_changed(surface):
    assert sorted(snapshot.recorded(surface) - snapshot.SURFACES[surface]()) == []


@each_surface
def test_what_is_new_has_been_recorded(surface):
    new = snapshot.SURFACES[surface]() - snapshot.recorded(surface)
    assert sorted(new) == [], "If these are meant to be public for good, run `make api`."


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.text(), "Run `make api`."


@pytest.mark.parametrize("name", [f"stoker{name}" for name in python_surface.MODULES])
def test_the_sources_are_read_as_python_itself_reads_them(name):
    module, entries = importlib.import_module(name), python_surface.entries_by_module()[name]
    exported = {one for one in module.__all__ if not inspect.ismodule(getattr(module, one))}
    assert {entry.name for entry in entries} == exported
    for entry in entries:
        if inspect.isfunction(function := getattr(module, entry.name)) and len(entry.calls) == 1:
            names = [parameter.name for parameter in entry.calls[0]]
            assert names == list(inspect.signature(function).parameters)


def test_a_part_includes_only_those_that_the_architecture_gives_it():
    table = re.findall(
        r"^\| `(\w+)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    allowed = {}
    for part, uses in table:
        public_only = "public headers" in uses
        below = list(allowed) if public_only else re.findall(r"`(\w+)`", uses)
        allowed[part] = {part}.union(*(allowed[other] for other in below))
        files = [*ROOT.glob(f"src/{part}/**/*.*"), *ROOT.glob(f"include/stoker/{part}/*.h")]
        for file in files:
            for public, other in re.findall(r'#include "(stoker/)?(\w+)/', file.read_text()):
                if not public and (file.parent / other).is_dir():
                    continue  # Its own subfolder, in a part that is built outside the tree too.
                assert other in allowed[part], file
                assert public or other == part or not public_only, file
    assert set(allowed) == {folder.name for folder in ROOT.glob("src/*/")}


def test_the_plan_stays_inside_data():
    folders = ("src", "include", "python/bindings", "apps", "examples", "benchmarks", "tests")
    files = [file for one in folders for file in ROOT.glob(f"{one}/**/*.*")]
    users = {
        file.relative_to(ROOT).parts[:2]
        for file in files
        if file.suffix in (".h", ".cpp") and '#include "data/plan/' in file.read_text()
    }
    assert users == {("src", "data"), ("tests", "data")}
