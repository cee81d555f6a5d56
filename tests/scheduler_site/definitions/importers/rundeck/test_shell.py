"""Imported commands and scripts, run by a real shell."""

import os
import random
import subprocess
import sys

import pytest

from scheduler_site.definitions.importers.frame.quoting import Reference, with_variables
from scheduler_site.definitions.importers.rundeck.context import IN_SCRIPTS
from tasks.actions.command import shell_argv
from tests.scheduler_site.definitions.importers.rundeck.exports import Import, job

VALUE = """it's  "$(touch ran)" `touch ran`; \\n"""


@pytest.fixture
def run(tmp_path):
    def run(*steps, value=VALUE, **keys):
        task = Import(job(*steps, options=[{"name": "x"}], **keys)).tasks["job"]
        text = task.get("command") or task["script"]["text"]
        shell = task.get("shell") or (text[2:].partition("\n")[0] if text[:2] == "#!" else "")
        fixed = {each["name"]: each["value"] for each in task["parameters"] if "value" in each}
        environment = os.environ | fixed | {"RD_OPTION_X": value, "TMPDIR": str(tmp_path)}
        done = subprocess.run(
            shell_argv(shell, text), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert not list(tmp_path.iterdir())
        return done.returncode, done.stdout

    return run


@pytest.mark.parametrize(
    "word", ["<${option.x}>", "'<${option.x}>'", '"<${option.x}>"', '"<$(printf %s ${option.x})>"']
)
def test_a_value_stays_one_word_of_text(run, word):
    word = word.replace("<", "[").replace(">", "]")
    assert run(f"printf %s {word}") == (0, f"[{VALUE}]")


def test_an_empty_option_leaves_no_argument(run):
    assert run("printf '[%s]' a ${option.x} b${option.x}", value="") == (0, "[a][b]")


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("# it's a comment\nprintf %s '@option.x@' \"@option.x@\"", VALUE * 2),
        ("cat <<END\n'@option.x@' $RD_JOB_NAME\nEND", f"'{VALUE}' job\n"),
        (
            "cat <<-'E F'\n\t$HOME \\ @option.x@\n\tE F\necho '@job.name@'",
            f"$HOME \\ {VALUE}\njob\n",
        ),
        ('cat <<END\nit\'s\nEND\nprintf %s "\\@option.x@"', f"it's\n\\{VALUE}"),
        ("#!/bin/bash\necho $((1 << 2)); cat <<< $'\\t@option.x@'", f"4\n\t{VALUE}\n"),
        ("echo me@example.com,you@example.com", "me@example.com,you@example.com\n"),
        (f"#!{sys.executable}\nprint('@option.x@')", f"{VALUE}\n"),
    ],
)
def test_a_token_in_a_script(run, script, printed):
    assert run({"script": script}) == (0, printed)


def test_a_token_outside_quotes_makes_words_as_in_rundeck(run):
    assert run({"script": "printf '[%s]' @option.x@"}, value="a b") == (0, "[a][b]")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"scriptInterpreter": "bash -e"},
        {"scriptInterpreter": "env A=1 sh ${scriptfile}", "fileExtension": ".sh"},
        {"scriptInterpreter": "sh -c", "interpreterArgsQuoted": True},
    ],
)
def test_a_script_gets_its_arguments(run, keys):
    step = {"script": "#!/bin/sh\nprintf '[%s]' \"$@\"", "args": "'a b' ${option.x}", **keys}
    assert run(step) == (0, f"[a b][{VALUE}]")


@pytest.mark.parametrize(
    "step",
    [
        "echo ${globals.folder}/",
        {"script": "echo $RD_NODE_FOLDER/"},
        {"script": f"#!{sys.executable}\nprint('a @option.x@')"},
        {"scripturl": "https://example.com/run.sh"},
        {"type": "copyfile", "configuration": {"sourcePath": "/a"}},
    ],
)
def test_what_cannot_be_carried_over_fails_and_says_so(run, step):
    code, printed = run(step)
    assert (bool(code), printed) == (True, "")
    assert "fails until" in Import(job(step, options=[{"name": "x"}])).tasks["job"]["description"]


@pytest.mark.parametrize(
    ("step", "handler", "goes_on", "result"),
    [
        ("true", "echo no", False, (0, "")),
        ("exit 3", "echo ${result.resultCode}", False, (3, "3\n")),
        ("exit 3", "echo mended", True, (0, "mended\n")),
        ("exit 3", "exit 4", True, (4, "")),
    ],
)
def test_an_error_handler(run, step, handler, goes_on, result):
    handler = {"exec": handler, "keepgoingOnSuccess": goes_on}
    assert run({"exec": step, "errorhandler": handler}) == result


@pytest.mark.parametrize(
    "step", [{"type": "copyfile"}, {"exec": "echo ${globals.a}"}, {"script": "echo @node.a@"}]
)
def test_no_handler_hides_or_handles_what_was_not_imported(run, step):
    code, printed = run(step | {"errorhandler": {"exec": "echo undo", "keepgoingOnSuccess": True}})
    assert (bool(code), printed) == (True, "")


def test_what_a_handler_lacks_does_not_stop_the_next_step(run):
    step = {"exec": "true", "errorhandler": {"exec": "echo ${globals.a}"}}
    assert run(step, "echo next", nodefilters={"filter": "web.*"}) == (0, "next\n")


@pytest.mark.parametrize("kind", ["exec", "script"])
def test_a_node_s_command_for_bash_fails_as_it_did(run, kind):
    assert run({kind: "false &> /dev/null"}, nodefilters={"filter": "db1"}) == (1, "")
    plain = job({kind: "awk '{print $1,$2}' a 2>&1"}, nodefilters={"filter": "db1"})
    assert "shell" not in Import(plain).tasks["job"]


@pytest.mark.parametrize(("keepgoing", "printed"), [(False, "a\nb\n"), (True, "a\nb\nc\n")])
def test_each_node_goes_through_all_steps_first(run, keepgoing, printed):
    steps = ["echo a", {"script": "set -e; echo b; false; echo no"}, "echo c"]
    keys = {"nodefilters": {"filter": "web.*"}, "sequence": {"keepgoing": keepgoing}}
    assert run(*steps, **keys) == (1, printed)


def test_any_text_keeps_all_but_its_tokens():
    chance = random.Random(19)
    pieces = [*"'\"`\\$()#\n \t", "<<", "<<-", "E", "\nE\n", "$((", "$'", "@option.x@", "word"]
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 25)))
        result = with_variables(text, IN_SCRIPTS, lambda found: Reference("X"))
        # The word that ends a here-document may be replaced, with any token in it.
        if "END_OF_TEXT" not in result:
            assert result.count("${X}") + result.count("@option.x@") == text.count("@option.x@")


def test_generated_scripts_print_what_pasting_the_value_did():
    chance = random.Random(19)
    token = "@option.x@"

    def word(depth):
        inner = "".join(word(depth - 1) for _ in range(chance.randint(1, 2))) if depth else token
        forms = [token, f"'a\"{token}#'", f'"it\'s {token}"', "\\'", "a#b", "$((1 << (2)))"]
        return chance.choice([*forms, f'"$(echo {inner})"', f"$(echo {inner})"])

    def statement():
        body = f"'{token}\" \\$ $((1 + 1))"
        return chance.choice(
            [
                f"echo {word(2)}{word(2)} # it's",
                f"cat <<E; echo {word(1)}\n{body}\nE",
                f"cat <<'E'\n{body}\nE",
                f"(echo {word(2)})",
            ]
        )

    def printed(text):
        environment = os.environ | {"X": "v w"}
        return subprocess.check_output(["sh", "-c", text], env=environment, text=True)

    script = "\n".join(statement() for _ in range(100))
    changed = with_variables(script, IN_SCRIPTS, lambda found: Reference("X", splits=True))
    assert token not in changed
    assert printed(changed) == printed(script.replace(token, "v w"))
