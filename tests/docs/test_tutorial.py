"""Follows the tutorial on a real site, and holds its night to that of `--demo`."""

import re
import subprocess

import pytest
import yaml

from tests.docs.manual import ROOT
from tests.support.demo import Operator, quick_path
from tests.support.parts import keep_clear_of, wait_for

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```(yaml|console)\n(.*?)```|Press \*\*(\w+)\*\*", TUTORIAL, re.DOTALL)


def is_as_shown(printed, shown):
    """Numbers may differ, and `…` stands for any text."""
    pattern = re.sub(r"\d+", r"\\d+", re.escape(shown.strip())).replace("…", ".*")
    return re.fullmatch(pattern.replace(".*\\\n", ".*"), printed.strip(), re.DOTALL)


def commands_in(block):
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, shown = re.match(r"(.*\n(?:> .*\n)*)((?s:.*))", entry).groups()
        yield command.replace("\n> ", "\n"), shown


def test_its_files_are_the_night_of_the_demo():
    built = {"version": 1, "projects": [], "pools": [], "tasks": []}
    for file in (yaml.safe_load(text) for kind, text, _ in STEPS if kind == "yaml"):
        for section in file.keys() - {"version"}:
            built[section] += file[section]
    demo = yaml.safe_load((ROOT / "scheduler_site/demo/night.yaml").read_text())

    for document in (built, demo):
        document["tasks"].sort(key=lambda task: task["name"])
    assert built == demo


@pytest.mark.thorough
def test_its_commands_print_what_it_shows(site):
    # The deadline, seven minutes ahead, must be today's.
    keep_clear_of(hour=0, minutes=9)
    # Until the overlay moves it, the night would start by itself at 01:00.
    keep_clear_of(hour=1, minutes=5)
    site.environment |= {"HOME": str(site.folder), "PATH": quick_path(site.folder)}
    operator = Operator(site.serve(), site.command("token", "admin").stdout)
    folder, variables = site.folder / "demo-shop", []
    (folder / "night").mkdir(parents=True)

    def run(command):
        """The shell only expands a `dueline` command, since the site starts one much sooner."""
        script = "".join(['dueline() { printf "%s\\n" "$@"; }\n', *variables, command])
        words = subprocess.check_output(["sh", "-ec", script], cwd=folder, text=True).splitlines()
        arguments = [folder / word if (folder / word).exists() else word for word in words]
        printed = site.command(*arguments).stdout if arguments else ""
        print(command, printed)
        return printed

    for kind, text, button in STEPS:
        if button:
            getattr(operator, button.lower())("today")
        elif kind == "yaml":
            (folder / text.split()[1]).write_text(text)
        for command, shown in commands_in(text) if kind == "console" else ():
            if re.match(r"\w+=", command):
                variables.append(command)
            elif re.match(r"dueline (day$|why )", command):
                # The reader looks once the night has come that far.
                wait_for(lambda it=(command, shown): is_as_shown(run(it[0]), it[1]), seconds=120)
            else:
                assert is_as_shown(run(command), shown)
