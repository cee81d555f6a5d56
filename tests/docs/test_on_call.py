"""Whoever follows this page at night must find each button, and have each command understood."""

import ast
import re
import shlex

from tests.docs.manual import ROOT, modules
from tests.docs.test_commands import parser_of

PAGE = " ".join((ROOT / "docs/on-call.md").read_text().split())


def texts_of_the_screens():
    templates = "".join(path.read_text() for path in ROOT.glob("templates/**/*.html"))
    return set(re.findall(r'(?:translate |_\()"(.*?)"', templates)) | {
        node.value
        for name, tree in modules().items()
        if ".migrations." not in name
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
    }


def test_every_bold_word_is_a_text_of_the_screens():
    named = set(re.findall(r"\*\*(\w.*?)\*\*", PAGE))

    assert len(named) > 20
    assert named - texts_of_the_screens() == set()


def test_every_command_in_its_tables_is_understood():
    lines = re.findall(r"`dueline (\w+ [^`]+)`", PAGE)

    assert len(lines) > 5
    for command, *arguments in map(shlex.split, lines):
        parser_of(command).parse_args(arguments)
