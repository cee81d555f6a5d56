import re

import pytest
from django.core.management import call_command

from tasks.models import Task
from tests.docs.manual import PAGES, ROOT

DEFINITION_FILES = [
    pytest.param(text, id=f"{page.name}-{number}")
    for page in PAGES
    # Its files build on each other, so test_tutorial.py applies them together.
    if page.name != "tutorial.md"
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("text", DEFINITION_FILES)
def test_every_definition_file_in_the_docs_applies(db, tmp_path, monkeypatch, text):
    for name in re.findall(r"\{env: (\w+)\}", text):
        monkeypatch.setenv(name, "json://127.0.0.1/hook")
    (tmp_path / "tasks.yaml").write_text(text)
    call_command("apply", tmp_path / "tasks.yaml")
    assert Task.objects.exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_docs_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", PAGES[0].read_text(), re.MULTILINE)

    assert sorted(ROOT / path for path in listed) == PAGES[1:]
