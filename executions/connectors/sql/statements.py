"""Just enough of SQL's syntax to split a script, find its parameters, and tell whether it only reads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from executions.connectors.sql import vocabulary

PROVIDERS = ("postgres", "sqlite", "sqlserver")

_STRING, _NAME = r"'(?>[^']++|'')*+'?", r'"(?>[^"]++|"")*+"?'
_BRACKETED = r"\[(?>[^\]]++|\]\])*+\]?"
_DOLLAR_QUOTED = r"(?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?:(?P=tag)|\Z)"
_QUOTED = {
    "postgres": rf"[Ee]'(?>[^'\\]++|\\.|'')*+'?|{_STRING}|{_NAME}|{_DOLLAR_QUOTED}",
    "sqlite": rf"{_STRING}|{_NAME}|`[^`]*+`?|\[[^\]]*+\]?",
    "sqlserver": rf"{_STRING}|{_NAME}|{_BRACKETED}",
}
_TOKEN = {
    provider: re.compile(
        rf"(?P<space>\s++|--[^\r\n]*+|\ufeff)|(?P<comment>/\*)|(?P<quoted>{quoted})|(?P<word>[^\W\d][\w$]*+)"
        r"|(?P<parameter>[@:$][^\W\d]\w*+)|(?P<sign>::|<@|@@|\^@|.)",
        re.DOTALL,
    )
    for provider, quoted in _QUOTED.items()
}
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: str
    text: str

    @property
    def word(self) -> str:
        return self.text.lower() if self.kind == "word" else ""


@dataclass(frozen=True)
class Statement:
    tokens: tuple[Token, ...]
    line: int

    @cached_property
    def words(self) -> list[str]:
        return [token.word for token in self.tokens if token.word]

    @property
    def verb(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def needs_autocommit(self) -> bool:
        """It begins or ends transactions itself, or cannot run inside one."""
        if self.verb in ("do", "call"):
            return self.verb == "call" or "commit" in "".join(token.text for token in self.tokens).lower()
        is_cluster_wide = self.verb in ("create", "drop", "alter") and self.words[1:2] in _CLUSTER_WIDE
        return self.verb in vocabulary.OUTSIDE_TRANSACTIONS or is_cluster_wide or "concurrently" in self.words

    @property
    def is_a_plain_read(self) -> bool:
        if self.verb not in vocabulary.READING_VERBS or vocabulary.WRITING_WORDS & set(self.words):
            return False
        solid = [Token("", "")] * 2 + [token for token in self.tokens if token.kind != "space"]
        return all(
            _is_harmless_call(before, name)
            for before, name, after in zip(solid, solid[1:], solid[2:], strict=False)
            if after.text == "(" and name.kind in ("word", "quoted")
        )


_CLUSTER_WIDE = (["database"], ["tablespace"], ["system"], ["subscription"])


def split(sql: str, provider: str) -> tuple[Statement, ...]:
    """SQL Server takes a script as one batch, so that it can declare variables."""
    statements: list[Statement] = []
    tokens: list[Token] = []
    line = first_line = 1
    depth, has_body = 0, False
    for token in _tokens(sql, provider):
        if token.text == ";" and depth <= 0 and provider != "sqlserver":
            statements += [Statement(tuple(tokens), first_line)] if tokens else []
            tokens, depth, has_body = [], 0, False
        elif tokens or token.kind != "space":
            first_line = first_line if tokens else line
            tokens.append(token)
            # The body of a trigger or function has semicolons of its own.
            has_body |= tokens[0].word in ("create", "explain") and token.word in (
                "trigger",
                "function",
                "procedure",
            )
            depth += token.text == "(" or (has_body and token.word in ("begin", "case"))
            depth -= token.text == ")" or (has_body and token.word == "end")
        line += token.text.count("\n")
    return (*statements, Statement(tuple(tokens), first_line)) if tokens else tuple(statements)


@lru_cache(maxsize=256)
def only_reads(sql: str) -> bool:
    """Cautious: it must look like a read in every dialect, since a stored connection's is not known here."""
    return all(statement.is_a_plain_read for provider in PROVIDERS for statement in split(sql, provider))


def _is_harmless_call(before: Token, name: Token) -> bool:
    """A function of the database's own can write, so only well-known ones pass."""
    names_columns = before.word in ("as", "with", "recursive")
    is_known = name.word in vocabulary.HARMLESS_CALLS or name.word.startswith(vocabulary.HARMLESS_FAMILIES)
    return names_columns or (is_known and before.text != ".")


def _tokens(sql: str, provider: str) -> Iterator[Token]:
    position = 0
    while match := _TOKEN[provider].match(sql, position):
        kind, end = str(match.lastgroup), match.end()
        if kind == "comment":
            kind, end = "space", _end_of_comment(sql, end, nests=provider != "sqlite")
        yield Token(kind, sql[position:end])
        position = end


def _end_of_comment(sql: str, position: int, *, nests: bool) -> int:
    if not nests:
        end = sql.find("*/", position)
        return len(sql) if end < 0 else end + 2
    depth = 1
    for mark in _COMMENT_MARK.finditer(sql, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(sql)
