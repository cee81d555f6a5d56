"""`envvars` and globals as parameters, and the texts that mention them."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.quoting import Reference, with_variables
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.frame.variables import parameter_for
from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.importers.jil.statements import Attribute, unescaped
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from scheduler_site.definitions.task.part_forms import validate_parameter_name

_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,89}"
_GLOBAL = re.compile(rf"\$\$(?:(?P<global>{_NAME})|\{{(?P<braced_global>[\w#@.-]{{1,90}})\}})")
_REFERENCE = re.compile(rf"{_GLOBAL.pattern}|\$(?:(?P<variable>{_NAME})|\{{(?P<braced>{_NAME})\}})")
#: The one kind of command that a path may hold, as the names of log files often do.
_DATE = r"""date(?: -u)? (?:\+[\w%:.-]+|'\+[\w%:. -]+'|\+'[\w%:. -]+')"""
_IN_A_PATH = re.compile(rf'{_REFERENCE.pattern}|(?P<date>`{_DATE}`|\$\({_DATE}\))|^~(?=/)|[$`"\\]')
_SET_BY_AUTOSYS = re.compile(r"\$\{?(AUTO(?:RUN|PID|SERV|SYS|USER|_JOB_PID))\b")
_PAIR = re.compile(r"""\s*+([^=,]*+)=("[^"]*+"|'[^']*+'|[^,]*+)\s*+(?:,|$)""")


class Variables:
    """The parameters of one job, which grow as its texts are translated."""

    def __init__(self, jil: JilJob, estate: Estate) -> None:
        self._job, self._estate = jil.job, estate
        self.parameters: dict[str, Definition] = {}
        for attribute in jil.take_all("envvars"):
            self._read(attribute)

    def _read(self, attribute: Attribute) -> None:
        text, at = attribute.value, 0
        while found := _PAIR.match(text, at):
            name, value, at = found[1].strip(), unescaped(found[2]), found.end()
            if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
                value = value[1:-1]
            try:
                validate_parameter_name(name)
            except ValidationError as error:
                lost = _("The variable %s is left out.") % quoted(name)
                self._job.lose(attribute.place, f"{lost} {error.messages[0]}")
                continue
            self.parameters[name] = parameter_for(name, value)
            if _REFERENCE.search(value):
                lost = _("The $ in the value of %s is not expanded. Set it in the command instead.")
                self._job.lose(attribute.place, lost % name)
        if at < len(text):
            lost = _("Part of envvars is no NAME=value, and is left out. Add it as a parameter.")
            self._job.lose(attribute.place, lost)

    def in_command(self, attribute: Attribute) -> str:
        def resolve(found: re.Match[str]) -> Reference:
            return Reference(self._global(found, attribute.place), splits=True)

        self._note_environment(attribute)
        return with_variables(attribute.value, _GLOBAL, resolve)

    def as_shell_word(self, path: str, attribute: Attribute) -> str:
        """The path in double quotes, in which only variables and `date` are expanded."""

        def replacement(found: re.Match[str]) -> str:
            if found["global"] or found["braced_global"]:
                return f"${{{self._global(found, attribute.place)}}}"
            if found[0] in ("$", "`"):
                text = _("%s holds shell code, which is taken as plain text. Correct the command.")
                self._job.lose(attribute.place, text % attribute.key)
            return {"~": "$HOME"}.get(found[0], found[0] if len(found[0]) > 1 else "\\" + found[0])

        self._note_environment(attribute)
        return f'"{_IN_A_PATH.sub(replacement, path)}"'

    def with_placeholders(self, attribute: Attribute) -> str:
        """For a path that no shell reads."""

        def replacement(found: re.Match[str]) -> str:
            name = found["variable"] or found["braced"] or self._global(found, attribute.place)
            if name not in self.parameters:
                self.parameters[name] = {"name": name, "source": "property", "value": name}
                text = _("Its file's path needs $%(name)s. Add the property %(name)s.")
                self._job.warn(attribute.place, text % {"name": name})
            return f"${{{name}}}"

        return _REFERENCE.sub(replacement, attribute.value)

    def _global(self, found: re.Match[str], place: Place) -> str:
        """The parameter's name. It has a prefix, since `$$HOME` is not `$HOME`."""
        key = found["global"] or found["braced_global"]
        name = "GLOBAL_" + re.sub("[^A-Za-z0-9]", "_", key)
        self._estate.used_globals.add(key)
        if given := self._estate.setting("global", key, "value"):
            self.parameters[name] = parameter_for(name, given.value)
            text = _("%(name)s is a copy of the global %(key)s. If that changes, use a property.")
        else:
            self.parameters[name] = {"name": name, "source": "property", "value": key}
            text = _("The global %(key)s is not in these files. Add a property of that name.")
        self._job.lose(place, text % {"name": name, "key": key})
        return name

    def _note_environment(self, attribute: Attribute) -> None:
        if "AUTO_JOB_NAME" in attribute.value:
            self.parameters["AUTO_JOB_NAME"] = parameter_for("AUTO_JOB_NAME", self._job.title)
        for name in sorted(set(_SET_BY_AUTOSYS.findall(attribute.value)) - self.parameters.keys()):
            text = _("Nothing sets $%s. Give it as a parameter, or use $DUELINE_EXECUTION.")
            self._job.lose(attribute.place, text % name)


def note_unused_globals(estate: Estate) -> None:
    for key, statement in estate.defined["global"].items():
        if key not in estate.used_globals:
            text = _("The global %s is in no command, and is left out. Add a property if need be.")
            estate.imported.note(statement.head.place, text % quoted(key))
