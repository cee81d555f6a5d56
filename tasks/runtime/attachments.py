"""Reads the files that reports attach, as an attempt ends.

A shell reads them on the attempt's own host, so it has the rights of the task's work and no more.
The work is over by then: whatever goes wrong here is a note for the mail, and changes no status.
"""

import logging
import secrets
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

from django.conf import settings

from dueline import Command, ConnectionLost, Context, Failure
from dueline.output import MemoryOutput
from tasks import placeholders
from tasks.actions.command import process_setting
from tasks.conditions.file_exists import as_literal
from tasks.masking import mask, storable
from tasks.runtime.spec import RunSpec

logger = logging.getLogger(__name__)

#: For all the files of one attempt, and for a result.
MAX_ATTACHMENT = 10_000_000
MAX_ATTACHED_FILES = 20
COLLECT_SECONDS = 60

# Each record is the token, a word, the number of the pattern, a path, and for `file` its bytes.
# With an empty IFS, an unquoted variable is matched against names and not split.
# `dd` bounds the read of a file that is still growing.
# Whoever can write in a folder can put a link there, so a wildcard must not lead through one.
_SCRIPT = """left={bytes} count=0 links=0 seen= IFS=
say() {{ printf '{token}%s\\0%s\\0%s\\0' "$@"; }}
is_behind_link() {{
  fixed=${{path%%[*?[]*}} part=$1
  [ "$fixed" != "$path" ] || return 1
  while [ ${{#part}} -ge ${{#fixed}} ]; do
    [ ! -h "$part" ] || return 0
    case $part in */*) part=${{part%/*}};; *) break;; esac
  done
  return 1
}}
is_duelines() {{
  for own in "$home"/*.key "$home"/dueline.env "$home"/dueline.sqlite3* "$home"/backups/*; do
    [ ! "$1" -ef "$own" ] || return 0
  done
  return 1
}}
look() {{
  path=$2
  case $path in "~/"*) path=$HOME${{path#?}};; esac
  for name in $path; do
    [ -f "$name" ] || continue
    ! is_behind_link "$name" || {{
      [ $((links += 1)) -gt {files} ] || say link $1 "$name"; continue
    }}
    case $seen in *"{token}$name{token}"*) say again $1 "$name"; continue;; esac
    [ $((count += 1)) -le {files} ] || {{ say many $1 ""; break; }}
    seen=$seen{token}$name{token}
    ! is_duelines "$name" || {{ say own $1 "$name"; continue; }}
    size=$(wc -c <"$name") || {{ say unreadable $1 "$name"; continue; }}
    [ $(($size)) -le $left ] || {{ say large $1 "$name"; continue; }}
    say file $1 "$name"
    dd bs=4096 count=$(($left / 4096 + 1)) <"$name" || say unreadable $1 "$name"
    left=$(($left - $size))
  done
}}
"""
_PROBLEMS = {
    "link": "{path} is not attached: a wildcard follows no symbolic link.",
    "own": "{path} is not attached: it holds Dueline's own keys or data.",
    "unreadable": "{path} is not attached: it cannot be read.",
    "large": f"{{path}} is not attached: the files would pass {MAX_ATTACHMENT // 10**6} MB.",
    "many": f"More files match {{pattern}} than the {MAX_ATTACHED_FILES} that are attached.",
}


@dataclass
class CollectedFile:
    """A file, or only a note on why there is none."""

    #: As the reports give them.
    patterns: list[str]
    path: str = ""
    content: bytes | None = field(default=None, repr=False)
    note: str = ""


def collect(
    patterns: Sequence[str],
    spec: RunSpec,
    context: Context,
    secret_texts: Sequence[str],
    called_off: Callable[[], bool],
) -> list[CollectedFile]:
    if refusal := _refusal(spec):
        return not_collected(patterns, refusal)
    directory = process_setting(spec.task.type, spec.task.config, "directory")
    variables = {each.name for each in spec.parameters if each.is_variable}
    found, filled = [], {}
    for pattern in patterns:
        try:
            filled[pattern] = _fill(pattern, context, variables)
        except Failure as failure:
            found.append(CollectedFile([pattern], note=f"{pattern} is not attached. {failure}"))
    try:
        found += _read(filled, directory, context, called_off) if filled else []
    except (Failure, ConnectionLost) as error:
        why = getattr(error, "without_settings", None) or error
        found += not_collected(filled, str(why))
    except Exception as error:
        logger.exception("The files of execution %d could not be read.", context.execution)
        found += not_collected(filled, f"Reading them raised {type(error).__name__}.")
    for each in found:
        _mask(each, secret_texts)
    return found


def not_collected(patterns: Collection[str], why: str) -> list[CollectedFile]:
    return [CollectedFile(list(patterns), note=f"No file is attached. {why}")]


def _refusal(spec: RunSpec) -> str:
    """A task's type may need no grant of the worker's host, but reading files there does."""
    if not spec.server:
        return spec.worker_host_refusal
    login = spec.server.connection
    return "" if login and login.type == "ssh" else "The task's server is no SSH server."


def _fill(pattern: str, context: Context, variables: Collection[str]) -> str:
    for name in placeholders.names_in(pattern):
        text = context.environment.get(name, "")
        leads_elsewhere = "/" in text or text.startswith((".", "~"))
        is_free = name in variables and not isinstance(context.parameters.get(name), date)
        # Whoever launches the task must not choose the folder from which it mails.
        if is_free and (leads_elsewhere or not text):
            raise Failure(f"The value of {name} is empty, or could lead to another folder.")
    return placeholders.fill(pattern, placeholders.values_of(context), as_literal)


def _read(
    filled: dict[str, str], directory: str, context: Context, called_off: Callable[[], bool]
) -> list[CollectedFile]:
    assert context.host
    token, give_up = secrets.token_hex(16), time.monotonic() + COLLECT_SECONDS
    script = _SCRIPT.format(token=token, bytes=MAX_ATTACHMENT, files=MAX_ATTACHED_FILES)
    script += "".join(f'look {number} "$path{number}"\n' for number in range(len(filled)))
    environment = {f"path{number}": path for number, path in enumerate(filled.values())}
    environment |= {"LC_ALL": "C", "home": str(settings.DUELINE_HOME)}
    command = Command(["/bin/sh", "-c", script], environment, directory)
    answer = MemoryOutput()
    if context.host.run(command, answer, lambda: called_off() or time.monotonic() > give_up):
        raise Failure(f"Reading them was cut off, or took over {COLLECT_SECONDS} s.")
    return _files_in(answer.data("stdout").split(token.encode())[1:], filled)


def _files_in(records: list[bytes], filled: dict[str, str]) -> list[CollectedFile]:
    patterns, left = list(filled), MAX_ATTACHMENT
    files: dict[bytes, CollectedFile] = {}
    for record in records:
        raw_word, number, raw_path, content = record.split(b"\0", 3)
        word, pattern, path = raw_word.decode(), patterns[int(number)], _readable(raw_path)
        if word == "again":
            files[raw_path].patterns.append(pattern)
        elif word == "file" and len(content) <= left:
            files[raw_path] = CollectedFile([pattern], path, content)
            left -= len(content)
        else:
            note = _PROBLEMS.get(word, _PROBLEMS["large"]).format(path=path, pattern=pattern)
            # Another pattern may name the same link outright, and then gets its file.
            key = b"\0".join([number, raw_path]) if word in ("link", "many") else raw_path
            files[key] = CollectedFile([pattern], path, note=note)
    matched = {pattern for each in files.values() for pattern in each.patterns}
    missing = [
        CollectedFile([pattern], note=f"No file matches {path}.")
        for pattern, path in filled.items()
        if pattern not in matched
    ]
    return [*files.values(), *missing]


def _readable(path: bytes) -> str:
    text = path.decode(errors="replace")
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def _mask(file: CollectedFile, secret_texts: Sequence[str]) -> None:
    file.path, file.note = (mask(storable(text), secret_texts) for text in (file.path, file.note))
    if file.content and any(secret_texts):
        # With these error handlers, bytes that are no UTF-8 come back as they were.
        text = file.content.decode(errors="surrogateescape")
        if (masked := mask(text, secret_texts)) != text:
            file.content = masked.encode(errors="surrogateescape")
            file.note = f"{file.path} held a secret, which is masked in the attachment."
