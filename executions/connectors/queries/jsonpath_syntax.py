"""Reads Json.NET's JSONPath with python-jsonpath, which by itself follows RFC 9535."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NoReturn

from jsonpath import JSONPath, JSONPathEnvironment, JSONPathError, JSONPathSyntaxError
from jsonpath import token as kinds
from jsonpath.filter import BaseExpression, FilterExpressionLiteral, InfixExpression
from jsonpath.lex import Lexer
from jsonpath.parse import Parser
from jsonpath.selectors import IndexSelector, JSONPathSelector, NameSelector
from jsonpath.stream import TokenStream
from jsonpath.token import Token

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonpath_matching import EveryMember, FromCurrent, FromRoot, compare
from workflows.definition.patterns import PatternError, compile_pattern
from workflows.definition.problems import shorten


def parse(expression: str) -> JSONPath:
    try:
        segments = _ENVIRONMENT.parser.parse(TokenStream(_ENVIRONMENT.lexer.tokenize(expression.strip())))
        return JSONPath(env=_ENVIRONMENT, segments=segments)
    except RecursionError:
        raise QueryError("is not valid JSONPath: it is nested too deeply") from None
    except JSONPathError as error:
        raise QueryError(f"is not valid JSONPath: {_explain(error)}") from None


def _explain(error: JSONPathError) -> str:
    token, message = error.token, str(error.message)
    if token is None or token.kind == kinds.TOKEN_EOF:
        return "it ends too early"
    if message.startswith(("expected", "unexpected")):  # These name the library's token kinds.
        message = f"unexpected '{shorten(token.value, 30)}'"
    return f"{message} at character {token.index + 1}"


def _rules(name_character: str) -> re.Pattern[str]:
    """The first rule that fits wins. After a dot almost anything is a name: `$.@odata`, `$.$id`, `$.1`."""
    after_dot = r"(?:^|(?<=\.))"
    rules = {
        kinds.TOKEN_ROOT: r"(?<!\.)\$(?=[.\[])|^\$$|(?<=[^.])\$",
        kinds.TOKEN_WILD: rf"{after_dot}\*(?!{name_character})|(?<=[^.])\*",
        kinds.TOKEN_NAME: rf"{after_dot}{name_character}+",
        kinds.TOKEN_DDOT: r"\.\.",
        kinds.TOKEN_LBRACKET: r"\.?\[",
        kinds.TOKEN_RBRACKET: r"\]",
        kinds.TOKEN_DOT: r"\.",
        kinds.TOKEN_SINGLE_QUOTE_STRING: r"'(?:[^'\\]|\\.)*'",
        kinds.TOKEN_DOUBLE_QUOTE_STRING: r'"(?:[^"\\]|\\.)*"',
        kinds.TOKEN_RE_PATTERN: r"/(?:[^/\\]|\\.)*/[a-zA-Z]*",
        kinds.TOKEN_INT: r"-?[0-9]{1,18}(?![0-9.eE])",
        kinds.TOKEN_FLOAT: r"-?[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]{1,9})?",
        kinds.TOKEN_TRUE: "true",
        kinds.TOKEN_FALSE: "false",
        kinds.TOKEN_NIL: "null",
        kinds.TOKEN_SELF: "@",
        kinds.TOKEN_FILTER: r"\?",
        kinds.TOKEN_LPAREN: r"\(",
        kinds.TOKEN_RPAREN: r"\)",
        kinds.TOKEN_COMMA: ",",
        kinds.TOKEN_COLON: ":",
        kinds.TOKEN_AND: "&&",
        kinds.TOKEN_OR: r"\|\|",
        kinds.TOKEN_EQ: "===?",
        kinds.TOKEN_NE: "!==?|<>",
        kinds.TOKEN_RE: "=~",
        kinds.TOKEN_LE: "<=",
        kinds.TOKEN_GE: ">=",
        kinds.TOKEN_LT: "<",
        kinds.TOKEN_GT: ">",
        kinds.TOKEN_NOT: "!",
        kinds.TOKEN_WHITESPACE: r"\s+",
    }
    return re.compile("|".join(f"(?P<{kind}>{rule})" for kind, rule in rules.items()), re.DOTALL)


class _Lexer(Lexer):
    _OUTSIDE_BRACKETS = _rules(r"[^\s.\[\]()]")
    _INSIDE_BRACKETS = _rules(r"[^\s.\[\]()=<>!&|]")

    def tokenize(self, path: str) -> Iterator[Token]:
        position = depth = 0
        while position < len(path):
            match = (self._INSIDE_BRACKETS if depth else self._OUTSIDE_BRACKETS).match(path, position)
            if match is None or match.lastgroup is None:
                token = Token(kinds.TOKEN_ERROR, path[position], position, path)
                raise JSONPathSyntaxError("unexpected character", token=token)
            kind = match.lastgroup
            is_string = kind in (kinds.TOKEN_SINGLE_QUOTE_STRING, kinds.TOKEN_DOUBLE_QUOTE_STRING)
            yield Token(kind, match[0][1:-1] if is_string else match[0], position, path)
            depth += (kind == kinds.TOKEN_LBRACKET) - (kind == kinds.TOKEN_RBRACKET)
            position = match.end()


class _Parser(Parser):
    def parse_shorthand_selector(self, stream: TokenStream) -> JSONPathSelector:
        if stream.current().kind == kinds.TOKEN_WILD:
            return EveryMember(env=self.env, token=stream.next())
        return super().parse_shorthand_selector(stream)

    def parse_bracketed_selection(self, stream: TokenStream) -> list[JSONPathSelector]:
        first, *others = super().parse_bracketed_selection(stream)
        for selector in others:
            if type(selector) is not type(first) or not isinstance(selector, NameSelector | IndexSelector):
                raise JSONPathSyntaxError("a list holds either names or indexes", token=selector.token)
        return [first, *others]

    def parse_relative_query(self, stream: TokenStream) -> BaseExpression:
        stream.next()
        return FromCurrent(JSONPath(env=self.env, segments=self.parse_query(stream)))

    def parse_absolute_query(self, stream: TokenStream) -> BaseExpression:
        stream.next()
        return FromRoot(JSONPath(env=self.env, segments=self.parse_query(stream)))

    def parse_integer_literal(self, stream: TokenStream) -> BaseExpression:
        return FilterExpressionLiteral(value=Decimal(stream.next().value))

    parse_float_literal = parse_integer_literal

    def parse_infix_expression(self, stream: TokenStream, left: BaseExpression) -> BaseExpression:
        operator = stream.current()
        if operator.kind not in self.BINARY_OPERATORS:
            raise JSONPathSyntaxError("expected an operator", token=operator)
        if operator.kind == kinds.TOKEN_AND and _or_follows(stream):
            raise JSONPathSyntaxError("'&&' before '||' needs parentheses,", token=operator)
        if operator.kind != kinds.TOKEN_RE:
            return super().parse_infix_expression(stream, left)
        stream.next()
        stream.skip_whitespace()
        return InfixExpression(left, "=~", self._parse_pattern(stream.next()))

    def parse_regex(self, stream: TokenStream) -> BaseExpression:
        raise JSONPathSyntaxError("a pattern must follow '=~'", token=stream.current())

    def _parse_pattern(self, token: Token) -> BaseExpression:
        is_quoted = token.kind == kinds.TOKEN_SINGLE_QUOTE_STRING
        written = self._decode_string_literal(token) if is_quoted else token.value
        if not (parts := re.fullmatch(r"/(.*)/([a-zA-Z]*)", written, re.DOTALL)):
            raise JSONPathSyntaxError("'=~' needs a pattern such as /text/i", token=token)
        flags = "".join(f"(?{flag})" for flag in "ims" if flag in parts[2])
        try:
            return FilterExpressionLiteral(value=compile_pattern(flags + parts[1]))
        except PatternError as error:
            raise JSONPathSyntaxError(f"{error}, in the pattern", token=token) from None

    def parse_list_literal(self, stream: TokenStream) -> BaseExpression:
        raise JSONPathSyntaxError("unexpected list", token=stream.current())

    def parse_singular_query_selector(self, stream: TokenStream) -> NoReturn:
        raise JSONPathSyntaxError("unexpected query", token=stream.current())


def _or_follows(stream: TokenStream) -> bool:
    """Json.NET reads `a && b || c` as `a && (b || c)`, and everyone else as `(a && b) || c`."""
    depth = 0
    for token in stream.tokens[stream.pos :]:
        depth += token.kind in (kinds.TOKEN_LPAREN, kinds.TOKEN_LBRACKET)
        depth -= token.kind in (kinds.TOKEN_RPAREN, kinds.TOKEN_RBRACKET)
        if depth < 0 or (depth == 0 and token.kind == kinds.TOKEN_OR):
            return depth == 0
    return False


class _Environment(JSONPathEnvironment):
    lexer_class = _Lexer
    parser_class = _Parser

    def compare(self, left: object, operator: str, right: object) -> bool:
        is_logical = operator in ("&&", "||")
        return super().compare(left, operator, right) if is_logical else compare(left, operator, right)


_ENVIRONMENT = _Environment(well_typed=False)
