"""Unfold's stylesheet is precompiled, so a class that it does not use itself has no effect."""

import re
from pathlib import Path

from django.contrib.staticfiles import finders

ROOT = Path(__file__).parents[3]
STATIC = ROOT / "scheduler_site" / "static" / "dueline"


def text_of(folder, *patterns):
    return "\n".join(path.read_text() for each in patterns for path in folder.rglob(each))


def test_every_class_of_a_template_is_styled_or_scripted():
    markup = re.sub(r"{%.*?%}", " ", text_of(ROOT / "templates", "*.html"))
    used = {
        name
        for names in re.findall(r' class="([^"]*)"', markup)
        for name in re.sub(r"\S*{{.*?}}", " ", names).split()
    }
    known = (
        text_of(STATIC, "*.css", "*.js") + Path(finders.find("unfold/css/styles.css")).read_text()
    )
    selectors = set(re.findall(r"\.([\w:-]+)", known)) | set(re.findall(r"\.([\w-]+)", known))
    assert "dl-unseen" in used
    assert used - selectors == set()
