"""Rundeck's context variables, such as `${option.x}` and `@job.name@`, as environment variables."""

import re
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.failing import failing_with
from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.frame.quoting import Reference, with_variables
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_GROUPS = "option|job|node|globals|data|export|result|file|config|execution|secureoption"
IN_COMMANDS = re.compile(
    rf"\$\{{(?P<path>(?:\d{{1,9}}:)?(?:unquotedoption|{_GROUPS})\.[^\s}}]{{1,200}}"
    r"|DATE(?:[+-]\d{1,9})?:[^}\n]{1,200})\}"
)
IN_SCRIPTS = re.compile(rf"@(?P<path>(?:\d{{1,9}}:)?(?:{_GROUPS})\.[^\s@]{{1,200}})@")
_NAMED = re.compile(rf"\bRD_(?:{_GROUPS.upper()})_\w+", re.ASCII)
_READ_WITHOUT_DEFAULT = re.compile(rf"\$(?:\{{({_NAMED.pattern})\}}|({_NAMED.pattern}))", re.ASCII)
#: dash takes some of these without an error: it runs `job &> log` in the background, and succeeds.
_OF_BASH = re.compile(
    r"&>|\|&|<<<|<\(|\[\[ |\w=\(|\{\w++(?:,|\.\.)\w|pipefail"
    r"|(?:^|[;&|(])[ \t]*+(?:source|function|declare|pushd|shopt) ",
    re.MULTILINE,
)

NODE_NAME = "RD_NODE_NAME"
_EXECUTION = "RD_JOB_EXECID"


def variable_of(path: str) -> str:
    """As Rundeck names it in a command's environment."""
    return "RD_" + re.sub(r"[^A-Z0-9_]", "_", path.removeprefix("unquoted").upper())


@dataclass
class Context:
    """What the text of one step can read. It collects what that text needs."""

    job: Job
    #: The job's parameters, by name.
    options: dict[str, Definition]
    #: Values that never change, such as the job's name.
    facts: dict[str, str]
    #: The variables that something else sets, such as the node's name.
    given: frozenset[str]
    #: Whether the job is one execution, whose id can stand for Rundeck's.
    is_one_execution: bool
    facts_used: dict[str, str] = field(default_factory=dict)
    #: Where a text that names no shell has what only bash understands.
    uses_of_bash: list[Place] = field(default_factory=list)
    _first_lines: dict[str, str] = field(default_factory=dict)

    def command(self, text: str, place: Place) -> str:
        def resolve(found: re.Match[str]) -> Reference:
            name = self.need(found, place)
            splits = found["path"].startswith("unquoted")
            if splits:
                self.job.lose(
                    place,
                    _("%s is split into words, but no longer read as shell code. Check its values.")
                    % quoted(found[0]),
                )
            option = self.options.get(name)
            may_be_empty = option is not None and not option.keys() & {"required", "value"}
            return Reference(name, splits, may_be_empty)

        self.find_variables(text, place)
        return with_variables(text, IN_COMMANDS, resolve)

    def script(self, text: str, place: Place, must_be_set: bool) -> str:
        def resolve(found: re.Match[str]) -> Reference:
            # Rundeck pastes the value, so outside quotes it makes several words.
            return Reference(self.need(found, place) + "?" * must_be_set, splits=True)

        self.find_variables(text, place)
        return with_variables(text, IN_SCRIPTS, resolve)

    def need(self, found: re.Match[str], place: Place) -> str:
        name = variable_of(found["path"])
        if not self._provide(name):
            self._lack(found[0], name, place, stops=True)
        return name

    def find_variables(self, text: str, place: Place) -> None:
        """Provide those that the text reads from its environment."""
        if "RD_" not in text:
            return
        needed = {"".join(names) for names in _READ_WITHOUT_DEFAULT.findall(text)}
        assigned = set(re.findall(r"\b(RD_\w++)=", text))
        for name in dict.fromkeys(_NAMED.findall(text)):
            if not self._provide(name) and name not in assigned:
                self._lack(name, name, place, stops=name in needed)

    def find_bash(self, text: str, place: Place) -> None:
        if _OF_BASH.search(text):
            self.uses_of_bash.append(place)

    def stop_with(self, message: str) -> None:
        self._first_lines[message] = failing_with(message)

    def first_lines(self) -> str:
        """The lines that must run before the texts that were given since the last call."""
        text = "".join(f"{line}\n" for line in self._first_lines.values())
        # Emptied in place, since an error handler's context shares it.
        self._first_lines.clear()
        return text

    def _provide(self, name: str) -> bool:
        if name in self.facts:
            self.facts_used[name] = self.facts[name]
        elif name == _EXECUTION and self.is_one_execution:
            self._first_lines[name] = f'export {name}="$DUELINE_EXECUTION"'
        else:
            return name in self.options or name in self.given
        return True

    def _lack(self, written: str, name: str, place: Place, stops: bool) -> None:
        values = {"written": quoted(written), "name": name}
        if stops:
            # An empty value could turn `rm -r ${globals.dir}/*` on the whole disk.
            self._first_lines[name] = f': "${{{name}?is not set. Add it as a parameter.}}"'
            text = _(
                "%(written)s has no value here. The step fails until it has a parameter %(name)s."
            )
        else:
            text = _(
                "%(written)s has no value here. If the step needs it, add a parameter %(name)s."
            )
        self.job.warn(place, text % values)
