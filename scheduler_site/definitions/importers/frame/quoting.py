"""Puts variables where a shell text had another scheduler's references.

A value was pasted into the text, whatever quotes were open there. A variable must be written
to suit them. Only names are written, so a misjudged quote can never make a value run as code.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

_HERE_DOCUMENT = re.compile(
    r"""<<(?P<tabs>-?)[ \t]*(?P<word>(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"\\;&|<>()])++)"""
)
_ORDINARY = re.compile(r"""[^'"`\\$()#<\n]+""")
_PART_WORDS = " \t\n;&|()<>"


class Reference(NamedTuple):
    #: What goes between `${` and `}`.
    variable: str
    #: Outside quotes, its value is split into words.
    splits: bool = False
    #: As a word of its own, it leaves no argument when it is empty.
    vanishes: bool = False


Resolve = Callable[[re.Match[str]], Reference]


def with_variables(text: str, pattern: re.Pattern[str], resolve: Resolve) -> str:
    return _Scanner(text, pattern, resolve).run() if pattern.search(text) else text


class _Scanner:
    def __init__(self, text: str, pattern: re.Pattern[str], resolve: Resolve) -> None:
        self.text, self.pattern, self.resolve = text, pattern, resolve
        self.at = 0
        self.written: list[str] = []
        #: The quotes and brackets that are open, each as it was opened.
        self.open = [""]
        #: Here-documents that begin on the next line, each with its operator's place in `written`.
        self.awaited: list[tuple[re.Match[str], int]] = []

    def run(self) -> str:
        found = self.pattern.search(self.text)
        while self.at < len(self.text):
            if found and found.start() < self.at:
                found = self.pattern.search(self.text, self.at)
            if not found:
                self._copy(len(self.text))
            elif found.start() == self.at:
                self._replace(found)
            elif ordinary := _ORDINARY.match(self.text, self.at, found.start()):
                self._copy(len(ordinary[0]))
            elif self.open[-1] in ("'", "$'"):
                self._in_single_quotes()
            elif self.open[-1] == '"':
                self._in_double_quotes()
            else:
                self._outside_quotes()
        return "".join(self.written)

    def _copy(self, length: int = 1) -> None:
        self.written.append(self.text[self.at : self.at + length])
        self.at += length

    def _opens(self, *marks: str) -> bool:
        for mark in marks:
            if self.text.startswith(mark, self.at):
                self.open.append(mark)
                self._copy(len(mark))
                return True
        return False

    def _close(self, length: int = 1) -> None:
        self.open.pop()
        self._copy(length)

    def _replace(self, found: re.Match[str]) -> None:
        reference, inside = self.resolve(found), self.open[-1]
        plain = f"${{{reference.variable}}}"
        if inside in ("'", "$'"):
            plain = f'\'"{plain}"{inside}'
        elif inside not in ('"', "((") and not reference.splits:
            neighbours = self.text[self.at - 1 : self.at] + self.text[found.end() : found.end() + 1]
            is_word = not neighbours.strip(_PART_WORDS)
            plain = f'"{plain}"'
            if is_word and reference.vanishes:
                plain = f"${{{reference.variable}:+{plain}}}"
        self.written.append(plain)
        self.at = found.end()

    def _escapes(self) -> bool:
        """Handle a backslash, or a `$` that would run into a variable's own."""
        character = self.text[self.at]
        if character in "\\$" and self.pattern.match(self.text, self.at + 1):
            is_kept = character == "$" or self.open[-1] in ('"', "$'")
            self.written.append("\\" + character if is_kept else "")
            self.at += 1
        elif character == "\\":
            self._copy(2)
        else:
            return False
        return True

    def _in_single_quotes(self) -> None:
        if self.text[self.at] == "'":
            self._close()
        elif not (self.open[-1] == "$'" and self.text[self.at] == "\\" and self._escapes()):
            self._copy()

    def _in_double_quotes(self) -> None:
        if self.text[self.at] == '"':
            self._close()
        elif not (self._escapes() or self._opens_arithmetic("$((") or self._opens("$(", "`")):
            self._copy()

    def _opens_arithmetic(self, mark: str) -> bool:
        if self._opens(mark):
            self.open[-1:] = ["((", "(("]
            return True
        return False

    def _outside_quotes(self) -> None:
        character, inside = self.text[self.at], self.open[-1]
        if (character, inside) in ((")", "("), (")", "$("), (")", "(("), ("`", "`")):
            self._close()
        elif inside == "((" and self._opens("("):
            self.open[-1] = "(("
        elif character == "#" and self.text[self.at - 1 : self.at] in _PART_WORDS:
            self._copy(self._line_end(self.at) - self.at)
        elif self.text.startswith("<<<", self.at):
            self._copy(3)
        elif inside != "((" and (operator := _HERE_DOCUMENT.match(self.text, self.at)):
            self.awaited.append((operator, len(self.written)))
            self._copy(len(operator[0]))
        elif not (
            self._escapes() or self._opens_arithmetic("((") or self._opens("$'", "'", '"', "`", "(")
        ):
            self._copy()
            if character == "\n":
                for operator, position in self.awaited:
                    self._here_document(operator, position)
                self.awaited = []

    def _line_end(self, start: int) -> int:
        end = self.text.find("\n", start)
        return len(self.text) if end < 0 else end

    def _here_document(self, operator: re.Match[str], position: int) -> None:
        word = re.sub(r"""['"\\]""", "", operator["word"])
        end = self.at
        while end < len(self.text):
            line = self.text[end : self._line_end(end)]
            if (line.lstrip("\t") if operator["tabs"] else line) == word:
                break
            end += len(line) + 1
        body, self.at = self.text[self.at : end], end
        is_literal = word != operator["word"]
        last_line = self.text[end : self._line_end(end) + 1]
        self.at += len(last_line)
        if not self.pattern.search(body):
            self.written += [body, last_line]
            return
        if is_literal:
            # Nothing expands under a quoted word. So it loses its quotes, and the rest is escaped.
            if not re.fullmatch(r"\w+", word):
                word = end_mark(body)
                last_line = word + "\n"
            self.written[position] = f"<<{operator['tabs']}{word}"
        start = 0
        for found in [*self.pattern.finditer(body), None]:
            piece = body[start : found.start() if found else None]
            if is_literal:
                piece = re.sub(r"[\\$`]", r"\\\g<0>", piece)
            elif found and (len(piece) - len(piece.rstrip("\\"))) % 2:
                piece += "\\"
            self.written += [piece, f"${{{self.resolve(found).variable}}}" if found else last_line]
            start = found.end() if found else start


def end_mark(text: str) -> str:
    """A word that ends a here-document, and is no line of this text."""
    longest = max(map(len, re.findall(r"END_OF_TEXT_*", text)), default=0)
    return "END_OF_TEXT".ljust(longest + 1, "_")
