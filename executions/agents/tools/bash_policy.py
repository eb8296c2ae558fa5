"""The programs that an agent may run in bash, and with which options.

The model's text is only ever parsed. What runs is built anew from the words that pass here.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from executions.agents.tools.contract import Refused
from workflows.definition.problems import shorten
from workflows.definition.values import Json

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(frozen=True)
class Program:
    flags: str = ""
    numbered: str = ""
    """The options that take a number."""
    takes_paths: bool = False


# No option recurses, follows links, writes, names a further file, or cuts a line (and so a secret) apart.
PROGRAMS = {
    "cat": Program("n", takes_paths=True),
    "date": Program("u"),
    "df": Program("hikPT", takes_paths=True),
    "free": Program("bghkm"),
    "grep": Program("cEFHhilnvwx", "ABCm", takes_paths=True),
    "head": Program("", "n", takes_paths=True),
    "hostname": Program(),
    "id": Program(),
    "ls": Program("1AadhlrSt", takes_paths=True),
    "ps": Program("A"),
    "sha256sum": Program(takes_paths=True),
    "sort": Program("fhnru", "k", takes_paths=True),
    "stat": Program(takes_paths=True),
    "tail": Program("", "n", takes_paths=True),
    "uname": Program("amnrsv"),
    "uniq": Program("cdiu"),
    "uptime": Program(),
    "wc": Program("clmw", takes_paths=True),
    "whoami": Program(),
}


def plan(text: str, path_of: Callable[[str], str]) -> list[Json]:
    """What agent_bash.ps1 takes."""
    pipelines = [{"Calls": [_call(words, path_of) for words in commands]} for commands in _parse(text)]
    if not pipelines:
        raise Refused("there is no command.")
    return pipelines


def _parse(text: str) -> Iterator[list[list[str]]]:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    text = text.replace("\r\n", "\n")
    if re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", text):
        raise Refused("control characters are not allowed.")
    root = Parser(Language(tree_sitter_bash.language())).parse(text.encode()).root_node
    if root.has_error:
        raise Refused("it is not valid bash.")
    for statement in root.children:
        if statement.type not in ("comment", ";"):
            commands = statement.children if statement.type == "pipeline" else [statement]
            yield [_words(command) for command in commands if command.type not in ("|", "comment")]


def _words(command: "Node") -> list[str]:
    if command.type != "command":
        raise _not_literal(command)
    return [_literal(child) for child in command.children]


def _literal(node: "Node") -> str:
    text = (node.text or b"").decode()
    if node.type in ("command_name", "concatenation"):
        return "".join(_literal(child) for child in node.children)
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string" and all(child.type == "string_content" for child in node.named_children):
        return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
    if node.type in ("word", "number") and not node.children and not re.search(r"^~|[\\$`*?\[\]{}\n]", text):
        return text
    raise _not_literal(node)


def _not_literal(node: "Node") -> Refused:
    return Refused(
        f"'{shorten((node.text or b'').decode())}' is not allowed; only commands with literal arguments "
        "are, joined by '|' or ';'."
    )


def _call(words: list[str], path_of: Callable[[str], str]) -> Json:
    name, *given = words
    if name not in PROGRAMS:
        raise Refused(f"'{shorten(name)}' is not among the read commands: {', '.join(PROGRAMS)}.")
    options, operands = _split(name, given)
    if name == "grep" and "-e" not in options:
        if not operands:
            raise Refused("grep needs a pattern.")
        options += ["-e", operands.pop(0)]
    if operands and not PROGRAMS[name].takes_paths:
        raise Refused(f"{name} takes no arguments here besides its options.")
    paths = [path_of(path) for path in operands or (["."] if name == "ls" else [])]
    return {"Words": [name, *options, *(["--"] if paths else [])], "Paths": paths}


def _split(name: str, given: list[str]) -> tuple[list[str], list[str]]:
    """The options, each in a word of its own, and the operands."""
    program, words = PROGRAMS[name], iter(given)
    options: list[str] = []
    operands: list[str] = []
    for word in words:
        if word == "--":
            operands += words
        elif not word.startswith("-") or word == "-":
            operands.append(word)
        elif name in ("head", "tail") and re.fullmatch(r"-[0-9]{1,9}", word):
            options += ["-n", word[1:]]
        else:
            for index, letter in enumerate(word[1:], 2):
                if letter in program.flags:
                    options.append(f"-{letter}")
                    continue
                is_pattern = (name, letter) == ("grep", "e")
                if not (is_pattern or letter in program.numbered):
                    allowed = " ".join(f"-{each}" for each in program.flags + program.numbered) or "none"
                    raise Refused(f"{shorten(word)} is not allowed for {name}. Allowed: {allowed}.")
                value = word[index:] or next(words, "")
                if not (is_pattern or re.fullmatch(r"\+?[0-9]{1,9}", value)):
                    raise Refused(f"-{letter} of {name} needs a number.")
                options += [f"-{letter}", value]
                break
    return options, operands
