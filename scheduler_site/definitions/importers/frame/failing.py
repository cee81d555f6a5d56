"""A line of shell for work that must not pass for done."""

import shlex


def failing_with(message: str) -> str:
    return f"printf '%s\\n' {shlex.quote(message)} >&2; exit 1"
