"""Splitting an SQL maintain into statements, and finding their `:name` parameters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from sqlparse import keywords, tokens
from sqlparse.engine.statement_splitter import StatementSplitter
from sqlparse.lexer import Lexer

MAX_SQL_CHARACTERS = 100_000

_PARAMETER_RULES = [(r"(?<![\w)\]]):[A-Z_]\w*", tokens.Name.Parameter), (r":", tokens.Punctuation)]
# sqlparse's own rules mix the dialects: a backslash escapes a quote and `# ` starts a comment.
_STANDARD_RULES = [
    (r"\s+", tokens.Whitespace),
    (r"E'(?:''|\\[\s\S]|[^'\\])*+(?:'|\\?\Z)", tokens.String.Single),
    (r"'(?:''|[^'])*+(?:'|\Z)", tokens.String.Single),
    (r'"(?:""|[^"])*+(?:"|\Z)', tokens.String.Symbol),
    (r"\[(?=[^\[\]]*:)", tokens.Punctuation),
    (r"[#%]", tokens.Operator),
    (r"::", tokens.Punctuation),
    *_PARAMETER_RULES,
]
_MYSQL_RULES = [
    (r"\s+", tokens.Whitespace),
    (r"'(?:''|\\[\s\S]|[^'\\])*+(?:'|\\?\Z)", tokens.String.Single),
    (r'"(?:""|\\[\s\S]|[^"\\])*+(?:"|\\?\Z)', tokens.String.Single),
    (r"`(?:``|[^`])*+(?:`|\Z)", tokens.String.Symbol),
    (r"(?:#|--(?=\s|\Z))[^\n]*\n?", tokens.Comment.Single),
    (r"[-%]", tokens.Operator),
    *_PARAMETER_RULES,
]
#: MySQL runs what such a comment holds, as in the files of mysqldump.
_RUN_BY_MYSQL = ("/*!", "/*M!")
_QUERIES = {"SELECT", "WITH", "VALUES", "TABLE"}
_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO"}
_TRANSACTION_CONTROL = {"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"}


@dataclass(frozen=True)
class Statement:
    text: str
    #: The same with `%(name)s` for each parameter and every other `%` doubled, for the drivers.
    pyformat: str
    names: tuple[str, ...]
    #: Whether its keywords suggest that it only reads. The database enforces that.
    is_query: bool


@lru_cache(maxsize=256)
def parse(sql: str, is_mysql: bool | None = None) -> tuple[Statement, ...]:
    """Until a maintain runs, its database is not known, and the dialect is guessed."""
    if len(sql) > MAX_SQL_CHARACTERS:
        raise ValidationError(_("Give at most %s characters.") % f"{MAX_SQL_CHARACTERS:,}")
    statements = []
    is_mysql = _reads_as_mysql(sql) if is_mysql is None else is_mysql
    for split in StatementSplitter().process(_tokens(sql, is_mysql)):
        parts = [token for token in split.tokens if token.ttype not in tokens.Comment]
        words = [
            word
            for token in parts
            if token.ttype not in tokens.Literal and token.ttype not in tokens.Punctuation
            for word in token.value.upper().split()
        ]
        if words:
            _refuse_transaction_control(words)
            statements.append(_statement(split.tokens, words))
    if not statements:
        raise ValidationError(_("Give at least one statement."))
    return tuple(statements)


def parameter_names(sql: str) -> list[str]:
    return list(dict.fromkeys(name for statement in parse(sql) for name in statement.names))


def _refuse_transaction_control(words: list[str]) -> None:
    is_to_savepoint = words[0] == "ROLLBACK" and "TO" in words[1:3]
    ends_it = words[0] in _TRANSACTION_CONTROL or words[:2] == ["PREPARE", "TRANSACTION"]
    if ends_it and not is_to_savepoint:
        raise ValidationError(
            _("Leave out %s: the statements run in one transaction, or each in its own.") % words[0]
        )


def _statement(parts: list[Any], words: list[str]) -> Statement:
    while parts[-1].value == ";" or parts[-1].is_whitespace or parts[-1].ttype in tokens.Comment:
        parts.pop()
    names = {token: token.value[1:] for token in parts if token.ttype is tokens.Name.Parameter}
    return Statement(
        text="".join(token.value for token in parts).strip(),
        pyformat="".join(
            f"%({names[token]})s" if token in names else token.value.replace("%", "%%")
            for token in parts
        ).strip(),
        names=tuple(dict.fromkeys(names.values())),
        is_query=words[0] in _QUERIES and _CHANGES.isdisjoint(words),
    )


def _reads_as_mysql(sql: str) -> bool:
    """Whether it has a line that starts with `#`, or a string that only MySQL's rules end."""
    line_start = True
    for kind, text in _tokens(sql, is_mysql=False):
        if (line_start and text == "#") or (text[0] == "'" and text.count("'") % 2):
            return True
        line_start = kind in (tokens.Whitespace, tokens.Comment.Single) and (
            line_start or bool(re.search(r"\n\s*\Z", text))
        )
    return False


def _tokens(sql: str, is_mysql: bool) -> Iterator[tuple[Any, str]]:
    for kind, text in _lexer(is_mysql).get_tokens(sql.lstrip("\ufeff")):
        is_code = is_mysql and text.startswith(_RUN_BY_MYSQL)
        yield tokens.Name if is_code else kind, text


@cache
def _lexer(is_mysql: bool) -> Lexer:
    lexer = Lexer()
    lexer.default_initialization()
    lexer.set_SQL_REGEX([*(_MYSQL_RULES if is_mysql else _STANDARD_RULES), *keywords.SQL_REGEX])
    return lexer
