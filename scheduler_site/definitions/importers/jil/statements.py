"""JIL's syntax: statements such as `insert_job: NAME`, each followed by `key: value` pairs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.sources import Place, Source

#: Counted with a calendar's dates and lines that cannot be read, over all the files.
MAX_JIL_ATTRIBUTES = 500_000

_STATEMENT = re.compile(
    r"(insert|update|delete|override|rename)_\w+|calendar|cycle|ext(ended)?_calendar"
)
#: Only these start another attribute in the middle of a line, so `echo done: ok` stays whole.
_INLINE_KEYS = frozenset(
    re.findall(
        r"\w+",
        "insert_job update_job delete_job insert_machine insert_resource insert_global job_type "
        "box_name machine owner permission command condition description date_conditions "
        "days_of_week start_times start_mins run_calendar exclude_calendar run_window timezone "
        "n_retrys term_run_time max_run_alarm min_run_alarm max_exit_success success_codes "
        "fail_codes alarm_if_fail alarm_if_terminated profile envvars std_in_file std_out_file "
        "std_err_file watch_file watch_interval watch_file_min_size resources box_success "
        "box_failure box_terminator job_terminator must_start_times must_complete_times job_load "
        "priority auto_hold auto_delete avg_runtime send_notification notification_emailaddress "
        "notification_msg node_name max_load res_type amount application",
    )
)
#: Their values go on over the following lines, with no mark.
_LISTS = frozenset(
    re.findall(
        r"\w+",
        "start_times start_mins days_of_week must_start_times must_complete_times condition "
        "box_success box_failure resources",
    )
)
_IN_A_VALUE = re.compile(
    r"""\\.|"(?:[^"\\]|\\.)*+"|(?<![^\s=])'[^']*+'"""
    r"|(?<!\S)(?:(?P<comment>/\*(?![/.]))|(?P<key>[A-Za-z_]\w*+)\s*+:)"
)
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_NO_REMARK = re.compile(rf"/\*|^\s*+({'|'.join(sorted(_INLINE_KEYS))})\s*+:", re.IGNORECASE)
_BLOB_START, _BLOB_END = "<auto_blobt>", "</auto_blobt>"


class Attribute(NamedTuple):
    #: In lower case. Empty for a line that is no attribute.
    key: str
    #: As it was written, with its quotes and escapes.
    written: str
    place: Place

    @property
    def value(self) -> str:
        quoted = _QUOTED.fullmatch(self.written)
        return unescaped(quoted[1].replace('\\"', '"') if quoted else self.written)


@dataclass(slots=True)
class Statement:
    head: Attribute
    attributes: list[Attribute] = field(default_factory=list)


def unescaped(text: str) -> str:
    return text.replace("\\:", ":").strip()


def read_statements(sources: Sequence[Source]) -> Iterator[Statement]:
    """What stands before a file's first statement comes as one whose head has no key."""
    count = 0
    for source in sources:
        statements = [Statement(Attribute("", "", source.at(1)))]
        for attribute in _Scanner(source).attributes():
            count += 1
            if count > MAX_JIL_ATTRIBUTES:
                raise attribute.place.refusal(
                    _("One import may have at most %s attributes and dates. Import in parts.")
                    % f"{MAX_JIL_ATTRIBUTES:,}"
                )
            if _STATEMENT.fullmatch(attribute.key):
                statements.append(Statement(attribute))
                continue
            if attribute.key not in ("", "description") and _is_calendar_in_a_job(statements):
                misnamed = statements.pop()
                statements[-1].attributes += [misnamed.head, *misnamed.attributes]
            statements[-1].attributes.append(attribute)
        if len(statements) == 1:
            raise source.at().refusal(_("This has no JIL statement, such as “insert_job: NAME”."))
        yield from statements


def _is_calendar_in_a_job(statements: list[Statement]) -> bool:
    """`calendar:` may be written for `run_calendar:`, and must not take the job's other lines."""
    return statements[-1].head.key == "calendar" and statements[-2].head.key.endswith("_job")


class _Scanner:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.lines = (found[0] for found in re.finditer(r"(?m)^.*", source.text))
        self.number = 0

    def attributes(self) -> Iterator[Attribute]:
        """Each is given once it is known that the next line does not continue it."""
        last, parts = None, list[str]()
        for attribute in self._pieces():
            if last and not attribute.key and _goes_on(last.key, parts):
                parts.append(attribute.written)
                continue
            if last:
                yield last._replace(written="\n".join(parts)) if len(parts) > 1 else last
            last, parts = attribute, [attribute.written]
        if last:
            yield last._replace(written="\n".join(parts))

    def _next_line(self) -> str | None:
        self.number += 1
        return next(self.lines, None)

    def _pieces(self) -> Iterator[Attribute]:
        while (line := self._next_line()) is not None:
            # Files that were joined with `cat` keep their byte-order marks.
            line = line.lstrip("\ufeff").strip()
            if line and not line.startswith("#"):
                yield from self._pieces_of(line)

    def _pieces_of(self, line: str) -> Iterator[Attribute]:
        key, parts, place = "", list[str](), self.source.at(self.number)
        start = at = 0
        while found := _IN_A_VALUE.search(line, at):
            at = found.end()
            is_first = not key and not parts and not line[start : found.start()].strip()
            if found["key"] and (is_first or _starts_attribute(found["key"].lower(), key)):
                yield from _attribute(key, [*parts, line[start : found.start()]], place)
                key, parts, start = found["key"].lower(), [], at
                place = self.source.at(self.number)
                if line.startswith(_BLOB_START, _skip_spaces(line, at)):
                    self._skip_until(_BLOB_END, line[at:], place)
                    line, start, at = _BLOB_START, 0, 0
            elif found["comment"]:
                end = line.find("*/", at)
                if end < 0 and not is_first and line[at : at + 1].strip(" \t*-="):
                    break  # Such as the pattern /*x, since nothing closes it.
                if before := line[start : found.start()].strip():
                    parts.append(before)
                if end < 0:
                    line, end = self._skip_until("*/", "", place, is_alone=is_first), 0
                    line = line[line.index("*/") :]
                start = at = end + 2
                # What follows a comment starts a word, with or without a space.
                if line[at : at + 1].strip():
                    line, start, at = line[at:], 0, 0
        yield from _attribute(key, [*parts, line[start:]], place)

    def _skip_until(self, mark: str, line: str, began: Place, is_alone: bool = True) -> str:
        """The line that holds the mark.

        What begins behind a value may be a pattern, as in `rm /*`, and must swallow no attribute.
        """
        while mark not in line:
            following = self._next_line()
            if following is None or (
                not is_alone and _NO_REMARK.search(following.partition(mark)[0])
            ):
                raise began.refusal(
                    _("Nothing closes what begins here. Add %s, or put the value in quotes.") % mark
                )
            line = following
        return line


def _skip_spaces(line: str, at: int) -> int:
    while line[at : at + 1].isspace():
        at += 1
    return at


def _starts_attribute(word: str, current_key: str) -> bool:
    return word in _INLINE_KEYS or bool(_STATEMENT.fullmatch(current_key))


def _attribute(key: str, parts: list[str], place: Place) -> Iterator[Attribute]:
    written = " ".join(part.strip() for part in parts).strip()
    if key or written:
        yield Attribute(key, written, place)


def _goes_on(key: str, parts: list[str]) -> bool:
    first, last = parts[0], parts[-1]
    is_open = first.startswith('"') and first.count('"') == 1
    is_open = is_open and (len(parts) == 1 or not last.endswith('"'))
    return key in _LISTS or (key == "command" and last.endswith("\\")) or bool(key and is_open)
