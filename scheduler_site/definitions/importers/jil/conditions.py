"""A `condition`, brought into the form of `waits_for`: all of some clauses, one test of each."""

import operator
import re
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.jil.statements import unescaped
from scheduler_site.definitions.parsing.shapes import MAX_NESTING, quoted
from tasks.models.wait import MAX_WAITS

_COMPARISONS = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_TOKEN = re.compile(
    r"""\s*+(?P<text>
        (?P<bracket>[()]) | (?P<all>&&?|and\b) | (?P<any>\|\|?|or\b)
        | (?P<kind>s(uccess)?|f(ailure)?|d(one)?|t(erminated)?|n(otrunning)?|e(xitcode)?|v(alue)?)
          \s*+\( (?P<name>[^(),]++) (?:,(?P<lookback>[^()]*+))? \)
          (?:\s*+(?P<comparison>!=|<=|>=|=|<|>)\s*+(?P<value>"[^"]*+"|[^\s()&|]++))?
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


class Test(NamedTuple):
    #: As it was written.
    text: str
    #: The first letter of success, failure, done, terminated, notrunning, exitcode or value.
    kind: str
    #: Of a job or a global.
    name: str
    lookback: str
    comparison: str
    value: str

    @property
    def holds_for_exit_code_zero(self) -> bool:
        return bool(_COMPARISONS[self.comparison](0, int(self.value)))


Clause = tuple[Test, ...]


def read_condition(text: str) -> list[Clause]:
    """`&` and `|` bind alike, from left to right. Raises ValidationError."""
    text = " ".join(text.split())
    #: For each open bracket: what stands before it, and the operator between them.
    outer: list[tuple[list[Clause], str]] = []
    clauses: list[Clause] = []
    joint, at = "all", 0
    while at < len(text):
        token = _TOKEN.match(text, at)
        starts_operand = token and (token["kind"] or token["bracket"] == "(")
        if not token or bool(starts_operand) != bool(joint) or len(outer) > MAX_NESTING:
            raise _unreadable(text, at)
        if token["bracket"] == "(":
            outer.append((clauses, joint))
            clauses, joint = [], "all"
        elif token["bracket"]:
            if not outer:
                raise _unreadable(text, at)
            clauses = _joined(*outer.pop(), clauses)
        elif token["kind"]:
            clauses, joint = _joined(clauses, joint, [(_test(token),)]), ""
        else:
            joint = "all" if token["all"] else "any"
        at = token.end()
    if outer or joint:
        raise ValidationError(_("It ends too early."))
    return clauses


def _unreadable(text: str, at: int) -> ValidationError:
    return ValidationError(_("It cannot be read from %s on.") % quoted(text[at : at + 100].strip()))


def _test(token: re.Match[str]) -> Test:
    kind, value = token["kind"][0].lower(), token["value"] or ""
    if bool(value) != (kind in "ev") or (kind == "e" and not re.fullmatch("-?[0-9]{1,9}", value)):
        raise _unreadable(token["text"], 0)
    name, lookback = unescaped(token["name"]).strip('"'), (token["lookback"] or "").strip()
    return Test(token["text"], kind, name, lookback, token["comparison"] or "", value)


def _joined(left: list[Clause], joint: str, right: list[Clause]) -> list[Clause]:
    sizes = [sum(map(len, side)) for side in (left, right)]
    size = sum(sizes) if joint == "all" else sizes[0] * len(right) + sizes[1] * len(left)
    if size > MAX_WAITS:
        raise ValidationError(_("It comes to more than %d waits.") % MAX_WAITS)
    if joint == "all":
        return left + right
    return [tuple(dict.fromkeys(one + other)) for one in left for other in right]
