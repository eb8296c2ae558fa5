"""Shells read their arguments as code, so no quoting of the command line makes a value safe there."""

import re
from collections.abc import Iterator, Sequence

from workflows.definition.escaping.pieces import Pieces, refusal
from workflows.definition.templates import Placeholder, joined

Word = Pieces
"""One argument as the program receives it."""

CMD_COMMAND = re.compile(r"\s*(?:/[abd-jl-z][\w:]*\s*)*/[ck]\s*", re.IGNORECASE)
"""cmd's switches, up to its command."""

_SH = {"sh", "bash", "dash", "ash", "ksh", "zsh", "su", "runuser"}
_SCRIPTS = {"sh": ".sh", "bash": ".sh", "pwsh": ".ps1"}
_LAUNCHERS = {"cmd", "env", "sudo", "nohup", "nice", "timeout", "wsl", "busybox", "psexec", "psexec64"}
_SH_COMMAND = re.compile(r"-[A-Za-z]*c[A-Za-z]*|--command")
_POWERSHELL_FILE = re.compile(r"(--?|/)f(i(le?)?)?", re.IGNORECASE)
_POWERSHELL_COMMAND = re.compile(r"(--?|/)(c|co|com|comm\w*|cwa)", re.IGNORECASE)

_CODE_FOR_CMD = re.compile(r'[&|<>^%!"*?\x00-\x1f]')
_CODE_FOR_SH = re.compile(r"""[\\'"`$;&|<>(){}\[\]*?!#\x00-\x1f]|\A~""")
_CODE_FOR_POWERSHELL = re.compile(r"""['"\u2018-\u201e`$;&|<>(){}\[\]*?#\x00-\x1f\x85\u2028\u2029]|\A@""")
_QUOTING_OF_SH = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\\'"])*\\?""", re.DOTALL)
_QUOTING_OF_POWERSHELL = re.compile(r"""(?:`.|'[^']*'|"(?:`.|[^"`])*"|[^`'"])*`?""", re.DOTALL)


def program_name(path: str) -> str:
    name = re.split(r"[\\/]", path.strip().strip('"').lower())[-1].removesuffix(".exe")
    return "cmd" if name == "%comspec%" else name


def is_read_by_cmd(words: Sequence[Word]) -> bool:
    return any(name == "cmd" for name, _ in _programs(words))


def check_for_shell(words: Sequence[Word]) -> None:
    """`words` begins with the program. Raises TemplateError."""
    for name, arguments in _programs(words):
        texts = [joined(word) for word in arguments]
        if name == "cmd":
            for value in (part for word in arguments for part in word if isinstance(part, Placeholder)):
                _require_no_code(value, _CODE_FOR_CMD, "cmd")
        elif name in _SCRIPTS and texts and texts[0].lower().endswith(_SCRIPTS[name]):
            continue  # All that follows belongs to the script, a `-c` too.
        elif name in _SH and (at := _first(_SH_COMMAND, texts)) < len(texts):
            # The words after the script are its $0, $1 and so on, which are never code.
            script = [word for word in arguments[at + 1 :] if not _is_option(word)][:1]
            _check_script(script, _CODE_FOR_SH, _QUOTING_OF_SH, r"\s", f"{name} -c")
        elif name in ("powershell", "pwsh"):
            file, command = _first(_POWERSHELL_FILE, texts), _first(_POWERSHELL_COMMAND, texts)
            # Without either switch, powershell runs a command and pwsh a file.
            if command < file or (command == file and name == "powershell"):
                script = arguments[command + 1 :] if command < file else arguments
                _check_script(script, _CODE_FOR_POWERSHELL, _QUOTING_OF_POWERSHELL, r"[\s,]", "PowerShell")


def _programs(words: Sequence[Word]) -> Iterator[tuple[str, list[Word]]]:
    """The program with its arguments, and whatever a launcher such as sudo may start."""
    words = [word for word in words if word]
    for index, word in enumerate(words):
        name = program_name(joined(word))
        yield "cmd" if name.endswith((".bat", ".cmd")) else name, words[index + 1 :]
        if index == 0 and name not in _LAUNCHERS:
            return


def _is_option(word: Word) -> bool:
    return all(isinstance(part, str) for part in word) and joined(word).startswith("-")


def _first(switch: re.Pattern[str], texts: list[str]) -> int:
    return next((index for index, text in enumerate(texts) if switch.fullmatch(text)), len(texts))


def _check_script(
    words: Sequence[Word], code: re.Pattern[str], quoting: re.Pattern[str], separator: str, shell: str
) -> None:
    written = ""
    for part in (part for word in words for part in (*word, " ")):
        if isinstance(part, str):
            written += part
            continue
        _require_no_code(part, code, shell)
        is_quoted = not quoting.fullmatch(written)
        if not is_quoted and (not part.text or re.search(separator, part.text)):
            raise refusal(part, f"would not be one word for {shell}. Put single quotes around the template")
        written += part.text


def _require_no_code(value: Placeholder, code: re.Pattern[str], shell: str) -> None:
    if code.search(value.text):
        raise refusal(
            value,
            f"holds a character that {shell} reads as code. "
            "Pass it to the program without a shell, or use runScript; add | raw if it is meant as code",
        )
