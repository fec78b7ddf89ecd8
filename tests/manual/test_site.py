"""Builds the manual as a site, with every warning an error."""

import json
import re
import sys

import pytest
from helpers import ROOT, run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder, cwd=ROOT)
    return folder


@pytest.mark.parametrize(
    ("term", "page"),
    [
        ("learning rate", "learning-rate-schedules"),
        ("gradient accumulation", "gradient-accumulation"),
        ("mixed precision", "mixed-precision"),
        ("distributed training", "distributed-training"),
        ("early stopping", "early-stopping"),
        ("checkpoint", "checkpoints"),
        ("batch size", "distributed-training"),
        ("data augmentation", "data-augmentation"),
        ("inference", "inference"),
    ],
)
def test_the_search_index_has_the_term_in_a_title_of_its_guide(site, term, page):
    entries = json.loads((site / "search/search_index.json").read_text())["docs"]
    found = [entry["location"] for entry in entries if term in entry["title"].lower()]
    assert f"guides/{page}/" in [location.partition("#")[0] for location in found]


def test_a_link_into_the_source_tree_leads_to_a_copy_of_the_file(site):
    (link,) = re.findall(
        r'href="([^"]*/base/array\.h[^"]*)"', (site / "api/index.html").read_text()
    )
    assert (site / "api" / link).read_text() == (ROOT / "include/stoker/base/array.h").read_text()
