"""The generated pages are current, and the manual names what exists."""

import re
import runpy
from pathlib import Path

import pytest

import dualgap as dg
from dualgap.solvers import routing

DOCS = Path(__file__).parents[2] / "docs"
GENERATOR = runpy.run_path(str(DOCS / "generate.py"))


@pytest.mark.parametrize("page", GENERATOR["PAGES"])
def test_a_generated_page_is_current(page):
    written = GENERATOR["PAGES"][page]()
    assert (DOCS / page).read_text("utf-8") == written, "Run python docs/generate.py"


def test_every_public_name_is_in_the_reference():
    assert {*dg.__all__} <= {*" ".join(GENERATOR["SECTIONS"].values()).split()}


def test_every_native_method_is_in_the_architecture():
    named = re.findall(
        r"^\| `([a-z0-9-]+)` \|", (DOCS / "architecture.md").read_text("utf-8"), re.M
    )
    assert sorted(named) == sorted(routing.BY_NAME)


def test_links_lead_somewhere():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
