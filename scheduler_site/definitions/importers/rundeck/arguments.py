"""The values that a step hands to the job that it refers to."""

import re
from typing import NamedTuple

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.rundeck.context import IN_COMMANDS, Context, variable_of
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.options import handed_down
from scheduler_site.definitions.parsing.shapes import Definition, quoted

#: As in Rundeck's QuotedStringTokenizer, a quote opens only at a word's start, and is escaped by
#: doubling it.
_WORD = re.compile(r""""((?:[^"]|"")*+)"?(\S*+)|'((?:[^']|'')*+)'?(\S*+)|(\S++)""")
_SPECIAL_IN_QUOTES = re.compile(rf'({IN_COMMANDS.pattern})|[\\"$`]')


class Arguments(NamedTuple):
    #: By name, the parameters that are fixed or that the caller has under the same name.
    parameters: dict[str, Definition]
    #: By name, a line of shell that sets the output which holds any other value.
    computed: dict[str, str]
    #: Why they cannot be handed over, if so.
    problem: str = ""


def read_arguments(
    reference: Entry, takes_all: bool, taken: dict[str, Definition], context: Context
) -> Arguments:
    """`taken` are the options of the job that is referred to."""
    own, job, place = context.options, context.job, reference["args"].place
    parameters = {name: handed_down(own[name]) for name in own if takes_all and name in taken}
    computed = {}
    words = _words(reference["args"].text)
    if len(words) % 2 or not all(word.startswith("-") for word in words[::2]):
        return Arguments({}, {}, _("The job's arguments are not pairs such as “-name value”."))
    for option, value in zip(words[::2], words[1::2], strict=True):
        name = variable_of(f"option.{option[1:]}")
        read = [variable_of(found["path"]) for found in IN_COMMANDS.finditer(value)]
        if name not in taken:
            job.lose(place, _("That job has no option %s. Add it, if it is read.") % quoted(option))
            continue
        is_secret = taken[name].get("type") == "secret"
        parameters.pop(name, None)
        if not read:
            parameters[name] = {
                "name": name,
                **({"type": "secret"} if is_secret else {}),
                "value": value,
            }
        elif read == [name] and name in own and IN_COMMANDS.fullmatch(value):
            parameters[name] = handed_down(own[name])
        elif is_secret or any(own.get(each, {}).get("type") == "secret" for each in read):
            return Arguments({}, {}, _("A secret reaches another job only under its own name."))
        else:
            escaped = _SPECIAL_IN_QUOTES.sub(lambda found: found[1] or f"\\{found[0]}", value)
            word = context.command(f'"{escaped}"', place)
            computed[name] = f"printf '%s\\n' {word} | sed 's/^/{name}=/' >> \"$DUELINE_OUTPUT\""
    for name, parameter in parameters.items():
        may_be_empty = "source" in parameter and not own[name].keys() & {"required", "value"}
        if may_be_empty and "value" in taken[name]:
            job.lose(
                place,
                _("An empty %s replaces that job's default. Give this job the same default.")
                % name,
            )
    return Arguments(parameters, computed)


def _words(text: str) -> list[str]:
    return [
        double.replace('""', '"') + after_double + single.replace("''", "'") + after_single + bare
        for double, after_double, single, after_single, bare in _WORD.findall(text)
    ]
