import ast
import re
import shlex
from argparse import SUPPRESS

import pytest
from django.core.management import get_commands, load_command_class

from tests.docs.manual import PAGES, ROOT, modules, table_rows

OWN_COMMANDS = sorted(name for name, app in get_commands().items() if app == "scheduler_site")
WITH_DJANGOS_OPTIONS = {"changepassword", "createsuperuser", "migrate"}
#: What the first column of each table has in code type: commands with their options, and settings.
ENTRIES = [
    entry for first, *_ in table_rows("docs/commands.md") for entry in re.findall("`(.*?)`", first)
]
VARIABLE = re.compile(r"DUELINE_[A-Z_]+")


def parser_of(command):
    return load_command_class(get_commands()[command], command).create_parser("dueline", command)


def test_the_page_lists_every_command_and_none_that_does_not_exist():
    listed = {entry.split()[0] for entry in ENTRIES if not VARIABLE.match(entry)}

    assert set(OWN_COMMANDS) <= listed <= set(get_commands())


@pytest.mark.parametrize("command", sorted(set(OWN_COMMANDS) - WITH_DJANGOS_OPTIONS))
def test_the_page_lists_a_commands_options_with_their_defaults(command):
    usage = " ".join(entry for entry in ENTRIES if entry.split()[0] == command)
    listed = dict(re.findall(r"[ \[](--?[a-z-]+) ?([a-z\d][\w.]*)?", usage))
    hidden = load_command_class("scheduler_site", command).suppressed_base_arguments | {"--help"}
    options = {
        action.option_strings[0]: action
        for action in parser_of(command)._actions
        if action.option_strings
        and action.help != SUPPRESS
        and hidden.isdisjoint(action.option_strings)
    }

    assert listed.keys() == options.keys()
    for option, default in listed.items():
        assert default in ("", str(options[option].default))


def test_the_page_lists_exactly_the_variables_that_the_code_names():
    texts = {
        node.value
        for tree in modules().values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    listed = {found[0] for found in map(VARIABLE.match, ENTRIES) if found}

    assert listed == set(filter(VARIABLE.fullmatch, texts))


def test_every_command_line_in_the_manual_and_the_example_units_is_understood():
    scripts = [unit.read_text() for unit in ROOT.glob("docs/examples/*.service")]
    for page in PAGES:
        scripts += re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = re.findall(r"(?:^|bin/|\| |\$\()dueline ([^\n>)#]+)", "\n".join(scripts), re.MULTILINE)

    assert len(lines) > 20
    for command, *arguments in map(shlex.split, lines):
        parser_of(command).parse_args(arguments)
