import random
import re

import pytest
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.definitions.importers.rundeck import IMPORTER
from tests.scheduler_site.definitions.importers.rundeck.exports import XML, YAML, Import, job


def test_yaml_and_xml_give_the_same_tasks(db):
    from_yaml, from_xml = (Import(data=it, mail_server="mail").applied() for it in (YAML, XML))
    assert from_yaml.document == from_xml.document
    assert from_yaml.fates == from_xml.fates == ["in part", "in part"]
    assert "Rundeck did not retry “Restart (work)” as a step" in from_xml.notes
    assert not any(task["active"] for task in from_xml.tasks.values())
    assert "jobs:63: shop/Restart: The step plug-in “wait-for-port”" in from_yaml.notes
    assert "jobs:74: shop/Restart: The step plug-in “wait-for-port”" in from_xml.notes


@pytest.mark.parametrize("text", [YAML, XML])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(text, encoding):
    saved = Import(data=text.replace("\n", "\r\n").encode(encoding))
    assert (saved.document, saved.notes) == (Import(data=text).document, Import(data=text).notes)


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ('<!DOCTYPE joblist [<!ENTITY a "b">]>\n<joblist>&a;</joblist>', "1: Entities are not"),
        ("\n<joblist>\n<job><name>&a;</name></job></joblist>", "3: This is not valid XML"),
        ("<joblist>" + "<job>" * 100, "1: The file is over 20 levels deep"),
        ("<project><name>a</name></project>", "starts with <joblist>, not with “<project>”"),
        ("- sequence: " + "[" * 100, "nested more than 20 levels"),
        (
            "- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "With aliases written out",
        ),
        ("", "holds no Rundeck job"),
        ("insert_job: a job_type: c\n", "import_jil"),
    ],
)
def test_a_file_that_is_refused(text, refusal):
    with pytest.raises(ValidationError, match=refusal):
        Import(data=text)


def test_the_aliases_of_several_files_count_together():
    lists = "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(6))
    text = "- name: a\n  sequence: {commands: [{exec: b}]}\n  a0: &a0 [x]\n" + lists
    assert Import(data=text).fates == ["in part"]
    with pytest.raises(ValidationError, match=r"b:\d+: With aliases written out"):
        IMPORTER.run([Source("a", text), Source("b", text)])


def test_an_unknown_key_is_noted_with_its_line_at_any_depth():
    text = XML.replace("<exec>./tidy.sh", "<colour>red</colour><exec>./tidy.sh")
    assert "jobs:44: shop/nightly/Rebuild: “colour” is left out" in Import(data=text).notes


def test_a_job_of_the_wrong_shape_is_left_out_alone(db):
    found = Import(job({"exec": ["a"]}, name="bad"), job(name="good"), "text").applied()
    assert found.fates == ["not at all", "whole", "not at all"]
    assert "jobs:4: bad: Not imported. “exec” must be one text." in found.notes


def mutated(text, chance):
    """With a few values or lines swapped, dropped or replaced."""
    pieces = re.split(r"((?<=: )[^\n{}]+|(?<==')[^']*|(?<=>)[^<\n]+)", text)
    odd = [
        "",
        "0",
        "-1",
        "true",
        "x" * 300,
        "é/,",
        "${option.mode}",
        "@job.name@",
        "a|b",
        ".*",
        "?",
    ]
    for _ in range(chance.randint(1, 5)):
        pieces[chance.randrange(1, len(pieces), 2)] = chance.choice(odd + pieces[1::2])
    lines = "".join(pieces).split("\n")
    for _ in range(chance.randint(0, 2)):
        lines[chance.randrange(len(lines))] = chance.choice(["", *lines])
    return "\n".join(lines)


@pytest.mark.parametrize("text", [YAML, XML], ids=["yaml", "xml"])
def test_a_damaged_file_is_refused_or_can_be_applied(db, text):
    chance, applied = random.Random(19), 0
    for _ in range(25):
        try:
            found = Import(data=mutated(text, chance), mail_server="mail")
        except ValidationError:
            continue
        applied += bool(found.applied().tasks)
    assert applied > 5
