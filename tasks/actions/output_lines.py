"""Reads the `name=value` lines that a command has written to `$DUELINE_OUTPUT`."""

import re

from dueline import Context
from dueline.host import OutputFile
from dueline.outputs import TOO_LARGE
from servers.output_files import MAX_OUTPUT_FILE_BYTES

_LINE = re.compile(r"([^\s=]{1,100})=(.*)", re.DOTALL)


def read_outputs(file: OutputFile, context: Context) -> None:
    outputs = context.outputs
    if file.problem:
        outputs.refuse(f"$DUELINE_OUTPUT could not be read: {file.problem}")
    if len(file.content) > MAX_OUTPUT_FILE_BYTES:
        outputs.refuse(TOO_LARGE)
    # Bytes that are not UTF-8 become lone surrogates, which are refused with the output's name.
    lines = file.content.decode("utf-8-sig", errors="surrogateescape").split("\n")
    for number, line in enumerate(lines, start=1):
        if outputs.problem:
            return
        if not line.strip():
            continue
        match = _LINE.fullmatch(line.removesuffix("\r"))
        if match and (match[1] in context.output_names or not _is_part_of_secret(line, context)):
            outputs.add(match[1], match[2])
        else:
            # The line is not quoted, since it may hold a part of a secret.
            outputs.refuse(
                f"Line {number} of $DUELINE_OUTPUT is not name=value."
                " For a value of several lines, write the name before each."
            )


def _is_part_of_secret(line: str, context: Context) -> bool:
    """A secret in Base64 ends with `=`, and would be reported as an undeclared name."""
    return any(line.strip() in context.environment[name] for name in context.secret_names)
