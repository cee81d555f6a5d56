"""The values of settings: their quoting, their `%` specifiers, and the shell's words for them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.systemd.unit_names import UnitName, unescaped
from scheduler_site.definitions.parsing.shapes import quoted

_WORD = re.compile(r"""(?:[^ \t"'\\]++|\\.|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')++|(\S)""")
_PIECE = re.compile(r""""((?:[^"\\]++|\\.)*+)"|'((?:[^'\\]++|\\.)*+)'|((?:[^"'\\]++|\\.)++)""")
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_LETTERS = dict(zip(b"abfnrtv\\\"'s", b"\a\b\f\n\r\t\v\\\"' ", strict=True))
#: systemd leaves `${NAME:-default}` to the program, which is mostly a shell.
_VARIABLE = re.compile(r"\$(\$|\{[^}:]{0,255}+\})")
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

#: The specifiers that only the task's host can answer, as the shell asks for them.
_OF_THE_HOST = {
    "H": "$(uname -n)",
    "l": "$(uname -n | cut -d. -f1)",
    "v": "$(uname -r)",
    "m": "$(cat /etc/machine-id)",
    "T": "${TMPDIR:-/tmp}",
    "V": "${TMPDIR:-/var/tmp}",
}
_OF_THE_USER = {"h": "$HOME", "u": "$(id -un)", "U": "$(id -u)", "g": "$(id -gn)", "G": "$(id -g)"}
_SYSTEM_FOLDERS = {"t": "/run", "S": "/var/lib", "C": "/var/cache", "L": "/var/log", "E": "/etc"}
_USER_FOLDERS = {
    "t": "${XDG_RUNTIME_DIR:-/run/user/$(id -u)}",
    "C": "${XDG_CACHE_HOME:-$HOME/.cache}",
    "E": "${XDG_CONFIG_HOME:-$HOME/.config}",
}


class Expansion(str):
    """Shell syntax that Dueline wrote. Every other piece of a word is the file's, and is quoted."""


Word = list[str]
HOME = Expansion(_OF_THE_USER["h"])


def raw_words(text: str) -> Iterator[str]:
    """The words with their quotes and backslashes still in them."""
    for match in _WORD.finditer(text):
        if match[1]:
            raise ValidationError(_("A quotation mark or a backslash is left open."))
        yield match[0]


def unquoted(raw: str, decodes: bool = True) -> str:
    """Unless it `decodes` escapes, a backslash only protects the character after it."""
    text = "".join("".join(piece) for piece in _PIECE.findall(raw))
    if not decodes:
        return re.sub(r"\\(.)", r"\1", text)
    try:
        return _ESCAPE.sub(_unescaped, text.encode()).decode()
    except ValueError:
        raise ValidationError(_("An escape in %s is no character.") % quoted(raw)) from None


def _unescaped(match: re.Match[bytes]) -> bytes:
    """systemd keeps what is no escape as it is, the backslash too."""
    code = match[1]
    if len(code) == 1:
        return bytes([_LETTERS[code[0]]]) if code[0] in _LETTERS else match[0]
    number = int(code, 8) if code.isdigit() else int(code[1:], 16)
    if not number:
        return match[0]
    return chr(number).encode() if code[:1] in b"uU" else bytes([number])


@dataclass
class Specifiers:
    name: UnitName
    is_for_a_user: bool
    #: Those that were resolved for the task's user, where systemd meant its own.
    of_the_user: set[str] = field(default_factory=set)

    def resolve(self, text: str) -> Word:
        word: Word = [""]
        for at, piece in enumerate(re.split(r"%([A-Za-z0-9%])", text)):
            piece = self._value(piece) if at % 2 else piece
            if isinstance(piece, Expansion):
                word += [piece, ""]
            else:
                word[-1] += piece
        return word

    def text(self, text: str) -> str:
        if (plain := as_text(self.resolve(text))) is None:
            raise ValidationError(_("It has a specifier that only its host can resolve."))
        return plain

    def _value(self, letter: str) -> str:
        name, instance = self.name, self.name.instance or ""
        last = name.prefix.rpartition("-")[2]
        names = {"n": str(name), "N": name.stem, "p": name.prefix, "i": instance, "j": last}
        if letter in "PIJ":
            return unescaped(names[letter.lower()])
        if letter == "f":
            return "/" + unescaped(instance or name.prefix).lstrip("/")
        plain = names | {"%": "%"} | ({} if self.is_for_a_user else _SYSTEM_FOLDERS)
        if letter in plain:
            return plain[letter]
        if letter in _OF_THE_USER and not self.is_for_a_user:
            self.of_the_user.add(f"%{letter}")
        if shell := (_OF_THE_HOST | _OF_THE_USER | _USER_FOLDERS).get(letter):
            return Expansion(shell)
        raise ValidationError(
            _("The specifier %%%s has no counterpart. Write its value, or %%%% for a percent sign.")
            % letter
        )


def with_variables(word: Word) -> Word:
    """Makes `${NAME}` an expansion and `$$` a dollar. Inside a word, `$NAME` is only text."""
    pieces: Word = []
    for piece in word:
        if isinstance(piece, Expansion):
            pieces.append(piece)
            continue
        for at, part in enumerate(_VARIABLE.split(piece)):
            pieces.append(_variable(part) if at % 2 else part)
    return pieces


def _variable(part: str) -> str:
    if part == "$":
        return part
    return Expansion(f"${part}") if NAME.fullmatch(part[1:-1]) else ""


def as_text(word: Word) -> str | None:
    return None if any(isinstance(piece, Expansion) for piece in word) else "".join(word)


def from_home(word: Word) -> str | None:
    """As `as_text`, with `~` for the home at a path's start."""
    is_below_home = word[:2] == ["", HOME] and word[2][:1] in ("", "/")
    return as_text(["~", *word[2:]] if is_below_home else word)


def for_shell(word: Word) -> str:
    spelt, text = "", ""
    for piece in word:
        if isinstance(piece, Expansion):
            spelt, text = f'{spelt}{text and shlex.quote(text)}"{piece}"', ""
        else:
            text += piece
    return spelt + (shlex.quote(text) if text or not spelt else "")
