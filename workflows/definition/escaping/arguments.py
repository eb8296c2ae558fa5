"""Values in a program's command line, which is split by the rules of Windows on every system."""

import re
from dataclasses import dataclass, field

from workflows.definition.escaping.pieces import Pieces, cannot_carry, encodable, refusal, text_of
from workflows.definition.escaping.shells import (
    CMD_COMMAND,
    Word,
    check_for_shell,
    is_read_by_cmd,
    program_name,
)
from workflows.definition.templates import Placeholder, TemplateError, joined

# Until the line is written out, marks stand for the quotes that group. No command line can hold a NUL.
_OPEN, _CLOSE, _DOUBLED, _ADDED_OPEN, _ADDED_CLOSE = "\0(", "\0)", "\0=", "\0<", "\0>"
_TOKEN = re.compile(r'(\\*+)"|\\+|[ \t]+|[^\\" \t]+')
_BEFORE_A_QUOTE = re.compile(r'(?<!\\)(\\*+)("|\0.)')
_CLOSED_AND_OPENED = re.compile(r"\0[)>]\0[(<]")
_FOLDER_BEFORE = re.compile(r"(?<![\w.\\-])((?:[A-Za-z]:)?[\w.-]*+\\[\w.\\-]*+)\0<")
_PATH_AFTER = re.compile(r"\0>([\w.\\/-]+)")
_SPLITS = re.compile(r'[\s"]')
_SPLITS_FOR_CMD = re.compile(r"[\s,;=()]")
_EXPANDED_IN_A_TASK = re.compile(r"%[^%\s]+%|\$\(Arg")


@dataclass
class _Word:
    before: str = ""
    """The spaces that separate it from the last one."""
    marked: list[str | tuple[Placeholder, bool]] = field(default_factory=list)
    """Written text with marks, and each value with whether it stands in quotes."""

    @property
    def received(self) -> Word:
        return [
            re.sub(r"\0.", "", part.replace(_DOUBLED, '"')) if isinstance(part, str) else part[0]
            for part in self.marked
        ]


def in_arguments(pieces: Pieces, program: str | None = None) -> str:
    """Each value stays within one argument. Without `program`, the line's first word is the program."""
    if any("\0" in piece for piece in pieces if isinstance(piece, str)):
        raise TemplateError("A command line must not hold a NUL character.")
    for value in (piece for piece in pieces if isinstance(piece, Placeholder)):
        if "\0" in encodable(value):
            raise refusal(value, cannot_carry("\0", "a command line"))
    pieces = _with_raw_as_written(pieces)
    named = [] if program is None else [[program]]
    for_cmd = is_read_by_cmd([*named, *(word.received for word in _words(pieces))])
    head, pieces, tail = (
        _within_outer_quotes(pieces) if program_name(program or "") == "cmd" else ("", pieces, "")
    )
    words = _words(pieces)
    check_for_shell([*named, *(word.received for word in _words([head.removesuffix('"')]) + words)])
    line = _written_out(words, _SPLITS_FOR_CMD if for_cmd else _SPLITS)
    if head and not tail and line.startswith('"') and line.count('"') > joined(pieces).count('"'):
        return f'{head}"{line}"'  # Or cmd would strip a quote that a value was given.
    return head + line + tail


def in_task_arguments(pieces: Pieces, program: str) -> str:
    """The Task Scheduler expands variables in a command line, and has no way to escape them."""
    for piece in pieces:
        if isinstance(piece, Placeholder) and not piece.is_raw and _EXPANDED_IN_A_TASK.search(piece.text):
            raise refusal(piece, "holds a variable such as %NAME%, which the Task Scheduler would expand")
    return in_arguments(pieces, program)


def lone_values(pieces: Pieces) -> list[Placeholder]:
    """Those that are an argument all by themselves, without quotes."""
    alone = (word.marked[0] for word in _words(_with_raw_as_written(pieces)) if len(word.marked) == 1)
    return [part[0] for part in alone if not isinstance(part, str)]


def _with_raw_as_written(pieces: Pieces) -> Pieces:
    merged: list[str | Placeholder] = [""]
    for piece in pieces:
        if isinstance(piece, str) or piece.is_raw:
            merged[-1] = text_of(merged[-1]) + text_of(piece)
        else:
            merged += [piece, ""]
    return [piece for piece in merged if piece != ""]


def _within_outer_quotes(pieces: Pieces) -> tuple[str, Pieces, str]:
    """cmd takes the first and last quote off a command that begins with one, so those two group nothing."""
    first = pieces[0] if pieces else ""
    if not isinstance(first, str) or not (switches := CMD_COMMAND.match(first)):
        return "", pieces, ""
    head, command = switches[0], [first[switches.end() :], *pieces[1:]]
    last = command[-1]
    if not first.startswith('"', len(head)):
        return head, _with_raw_as_written(command), ""
    if len(command) > 1 and isinstance(last, str) and '"' in last:
        inside, quote, rest = last.rpartition('"')
        return (
            head + '"',
            _with_raw_as_written([first[len(head) + 1 :], *command[1:-1], inside]),
            quote + rest,
        )
    return head, command, ""


def _words(pieces: Pieces) -> list[_Word]:
    words, is_quoted = [_Word()], False
    for piece in pieces:
        if isinstance(piece, Placeholder):
            words[-1].marked.append((piece, is_quoted))
            continue
        at = 0
        while token := _TOKEN.match(piece, at):
            text, at = token[0], token.end()
            if text[0] in " \t" and not is_quoted:
                words.append(_Word(text))
                continue
            if token[1] is not None:
                backslashes, is_escaped = divmod(len(token[1]), 2)
                if is_escaped:
                    mark = '"'
                elif is_quoted and piece.startswith('"', at):
                    mark, at = _DOUBLED, at + 1
                else:
                    mark, is_quoted = _CLOSE if is_quoted else _OPEN, not is_quoted
                text = "\\" * backslashes + mark
            words[-1].marked.append(text)
    return words


def _written_out(words: list[_Word], splits: re.Pattern[str]) -> str:
    line = ""
    for word in words:
        text = "".join(_marked(part, splits) for part in word.marked)
        if word.marked and not text:
            text = _OPEN + _CLOSE
        # Batch files and CreateProcess want the quotes around a whole path, not in its middle.
        if _ADDED_OPEN in text:
            text = _FOLDER_BEFORE.sub(f"{_ADDED_OPEN}\\1", _PATH_AFTER.sub(f"\\1{_ADDED_CLOSE}", text))
        line += word.before + _CLOSED_AND_OPENED.sub("", text)
    spelled = {'"': '\\"', _DOUBLED: '""'}
    return _BEFORE_A_QUOTE.sub(lambda found: found[1] * 2 + spelled.get(found[2], '"'), line)


def _marked(part: str | tuple[Placeholder, bool], splits: re.Pattern[str]) -> str:
    if isinstance(part, str):
        return part
    value, is_quoted = part
    return (
        value.text if is_quoted or not splits.search(value.text) else _ADDED_OPEN + value.text + _ADDED_CLOSE
    )
