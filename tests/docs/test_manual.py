"""The manual against the code that it describes."""

import re
from pathlib import Path

import pytest

from docs import configuration

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SOURCE = "".join(path.read_text() for path in ROOT.glob("*/orca_*/**/*.py"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_configuration_reference_is_current_and_has_every_settings_class():
    listed = {base.__name__ for classes in configuration.SECTIONS.values() for one in classes for base in one.__mro__}

    assert (ROOT / "docs/configuration.md").read_text() == configuration.render(), "run `make generate`"
    assert set(re.findall(r"class (\w+Settings)\(\w*Settings\b", SOURCE)) <= listed


def test_every_variable_that_a_page_names_exists():
    named = {name for page in PAGES for name in re.findall(r"\bORCA_[A-Z_]+[A-Z]\b", page.read_text())}

    assert [name for name in named if name not in SOURCE + configuration.render()] == []


def test_every_troubleshooting_heading_is_the_text_of_an_error():
    headings = re.findall(r"^### `(.+)`$", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)

    assert headings
    assert [heading for heading in headings if heading not in SOURCE] == []
